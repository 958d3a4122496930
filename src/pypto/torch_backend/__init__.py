"""`torch.compile(model, backend="pypto")`: whole models as Ascend C."""
