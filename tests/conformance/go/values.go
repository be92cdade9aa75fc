package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	gb "garboard"
)

func state(settings Settings) error {
	kept, two := gb.Durable(), gb.Text("two")
	check(kept.Set("a/1", gb.Text("one")))
	say("store.durable store.set store.get", present(kept.GetText("a/1")))
	say("store.swap", must(kept.SetIfAbsent("a/2", two)), must(kept.SetIfAbsent("a/2", two)), must(kept.Swap("a/2", []byte("two"), two)))
	check(kept.Set("b", gb.Text("")))
	say("store.keys", strings.Join(must(kept.Keys("a/")), " "))
	check(kept.Delete("a/1"))
	if absent(kept.Get("a/1")) {
		say("store.set", "none")
	}
	say("store.set", code(kept.Set("secret", settings.Token)))

	check(gb.ThisRun().Set("secret", settings.Token))
	say("store.this-run", must(gb.Equal(present(gb.ThisRun().GetSecret("secret")), settings.Token)))
	check(gb.Outputs().Set("offer", gb.Text("three")))
	say("store.outputs", present(gb.OutputsOf("conformance").GetText("offer")))
	say("store.outputs", code(gb.OutputsOf("other").Set("offer", gb.Text("four"))))
	return nil
}

func secrets(settings Settings) error {
	one, other := must(gb.RandomHex(16)), must(gb.RandomHex(16))
	say("generate equal", must(gb.Equal(one, one)), must(gb.Equal(one, other)))
	say("join", must(gb.Join(gb.Text("a"), gb.Text("b"))))
	say("join equal", code(gb.Equal(must(must(gb.Join(gb.Text("open "), one)).Secret()), settings.Token)))
	say("transform", must(gb.Transform(gb.Text("hi"), gb.Base64)))
	say("transform", must(gb.Transform(gb.Text(`{"a": ["x"]}`), gb.Pointer("/a/0"))))
	say("transform", code(gb.Transform(gb.Text("{}"), gb.Pointer("/absent"))))
	var documents []any
	check(gb.YAMLDocuments([]byte("a: 1\n---\n---\nb\n"), &documents))
	say("transform", string(must(json.Marshal(documents))))
	say("check", code(gb.CheckSecret(settings.Token)))
	say("fill", must(gb.FillJSON(gb.Object{"a": "b"})))
	say("fill equal", code(gb.Equal(must(must(gb.FillJSON(gb.Object{"a": one})).Secret()), one)))
	merged := must(must(gb.Merge(gb.Text("a: 1\n"), gb.Object{"b": 2})).Text())
	say("merge", strings.ReplaceAll(strings.TrimSpace(merged), "\n", ", "))
	return nil
}

func reveal(settings Settings) error {
	say("text", len(must(gb.Reveal(settings.Token))))
	say("text", code(gb.Reveal(must(gb.RandomHex(16)))))
	return nil
}

func inventory(Settings) error {
	var all []any
	for _, node := range must(gb.Nodes("all")) {
		all = append(all, node.Name)
	}
	say("nodes", all...)
	node, rack := must(gb.FirstNode("worker")), 0
	must(node.Var("rack", &rack))
	say("nodes", node.ClusterAddress, strings.Join(node.Groups, " "), node.Labels["disk"], rack)
	return nil
}

func report(node gb.Node, _ Settings) error {
	gb.Step("a step")
	gb.Progress(1, 3)
	gb.Warn("a warning")
	gb.Table("Disks", []string{"node", "size"}, [][]string{{node.Name, "1T"}})
	fmt.Println("a printed line")
	run := gb.CurrentRun()
	say("step progress warn table note", run.Environment, run.Action, run.Plan)
	looks := 0
	check(gb.Wait{What: "the third look", Timeout: time.Minute, Every: 10 * time.Millisecond}.Until(func() (bool, error) {
		looks++
		return looks == 3, nil
	}))
	tide := gb.Wait{What: "the tide", Timeout: 50 * time.Millisecond, Every: 10 * time.Millisecond}
	say("wait wait.again", looks, code(tide.Until(func() (bool, error) { return false, gb.NotYet("low water") })))
	return nil
}

func care(node gb.Node, _ Settings) error {
	say("disrupt", code(gb.AskToDisrupt(node)))
	say("destroy", code(gb.AskToDestroy("the old disk")))
	return nil
}
