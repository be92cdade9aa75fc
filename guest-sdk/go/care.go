package garboard

// For a stage that finds out only while it runs that it must take care.

import (
	care "garboard/bindings/imports/garboard_workflow_care"

	wit "go.bytecodealliance.org/pkg/wit/types"
)

// AskToDisrupt waits until the environment's limits let this node be disrupted, and holds that place until
// the stage ends, or the node leaves its rolling group.
func AskToDisrupt(node Node) error {
	return perform(func() result[wit.Unit] { return care.Disrupt(node.Name) })
}

// AskToDestroy asks the operator's consent to destroy data. Without it, the error is ErrWaiting.
func AskToDestroy(what string) error {
	return perform(func() result[wit.Unit] { return care.Destroy(valid(what)) })
}
