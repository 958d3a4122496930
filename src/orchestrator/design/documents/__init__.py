"""Readers for SPEC.md, DESIGN.md and module_interfaces.yaml. Each reads one file on its own."""
