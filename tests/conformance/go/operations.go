package main

import (
	gb "garboard"
	"garboard/ops"

	awkward "local/conformance/awkward"
)

type Mark struct {
	Path   string    `json:"path"`
	Token  gb.Secret `json:"token"`
	From   string    `json:"from" doc:"The template."`
	Notify string    `json:"notify,omitempty"`
}

func (m Mark) Check() error {
	if m.Path == "" {
		return gb.InSettings("/path", "the path is empty")
	}
	return nil
}

type Marked struct {
	gb.Changed
	Said  string    `json:"said"`
	Token gb.Secret `json:"token"`
}

func stdout(call gb.Call, arguments ops.ReadArguments) gb.Value {
	return must(must(ops.Read(call, arguments)).Stdout.Get())
}

func mark(call gb.Call, mark Mark) (Marked, error) {
	user := stdout(call, ops.ReadArguments{Script: "id -u"})
	file := must(ops.File(call, ops.FileArguments{Path: mark.Path, Template: mark.From}))
	_, err := call.File(mark.Path + ".token").Write(mark.Token)
	return Marked{gb.Changed{Changed: file.Changed}, mark.Notify + user.String(), mark.Token}, err
}

func calls(node gb.Node, settings Settings) error {
	type env = map[string]gb.Content
	plain, token := gb.On(node), settings.Token
	read := must(ops.Read(plain, ops.ReadArguments{Script: "echo $A; exit 3", Env: env{"A": gb.Text("one")}, Status: []int{3}}))
	say("call", must(read.Stdout.Get()), must(read.Status.Get()))
	kept := stdout(plain, ops.ReadArguments{Script: `echo "$A"`, Env: env{"A": token}, SecretOutput: true})
	say("call", must(gb.Equal(must(kept.Secret()), token)))
	given := awkward.MarkArguments{Path: "mark", Token: token, From: "local/mark.j2", Notify: "user "}
	say("call",
		code(ops.Read(plain, ops.ReadArguments{Script: "false"})),
		code(plain.Run("builtin:steps/absent", nil, nil)),
		code(plain.Run("conformance/mark", gb.Object{"path": 7, "token": token, "from": ""}, nil)),
		code(awkward.Mark(plain, awkward.MarkArguments{Path: "", Token: token, From: "x"})),
		code(awkward.Mark(gb.Call{}, given)))

	root := plain.Sudo().Vars(gb.Object{"word": "two"})
	marked := must(awkward.Mark(root.Notify("marked").Vars(gb.Object{"word": "one"}), given))
	say("call answer", marked.Changed, must(marked.Said.Get()), must(gb.Equal(must(marked.Token.Get()), token)))
	for _, followUp := range []string{"other", "marked"} {
		say("call answer", must(awkward.Mark(root.Handles(followUp), given)).Changed, must(node.IsOwed("marked")))
	}
	say("call", stdout(root, ops.ReadArguments{Script: "cat mark"}))
	return nil
}
