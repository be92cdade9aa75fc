// Garboard unpacks the bindings' support packages here. They are a module of their own, since the
// go.mod that comes with them, one folder up, asks for a newer Go than they need.
module go.bytecodealliance.org/pkg/wit

go 1.25
