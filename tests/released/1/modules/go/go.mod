module local/clock

go 1.25

require (
	garboard v0.0.0
	go.bytecodealliance.org/pkg/wit v0.0.0 // indirect
)

// `garboard build` keeps these there.
replace (
	garboard => ./.build/sdk
	go.bytecodealliance.org/pkg/wit => ./.build/sdk/support/wit
)
