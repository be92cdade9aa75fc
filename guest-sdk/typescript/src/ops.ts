// The operations of builtin:steps.

export {};
