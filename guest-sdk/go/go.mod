module garboard

go 1.25

require go.bytecodealliance.org/pkg/wit v0.0.0

replace go.bytecodealliance.org/pkg/wit => ./support/wit
