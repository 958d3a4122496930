def mix_rows_golden(x, gain):
    return (x * gain).sum(axis=1)
