// Package export_garboard_workflow_module is what the generated exports call, by this name.
package export_garboard_workflow_module

import (
	types "garboard/bindings/imports/garboard_workflow_types"

	wit "go.bytecodealliance.org/pkg/wit/types"
)

// The SDK sets these.
var (
	Describe func() string
	Stages   func(request string) wit.Result[string, types.Error]
	Run      func(request string) wit.Result[wit.Unit, types.Error]
)
