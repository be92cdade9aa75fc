"""The operations of builtin:steps."""
