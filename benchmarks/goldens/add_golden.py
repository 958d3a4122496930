def add_golden(x, y):
    return x + y
