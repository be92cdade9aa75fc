package main

// What the SDK builds on the WIT's functions. ../helpers.txt has the notes.

import (
	"encoding/json"
	"errors"
	"strings"
	"time"

	gb "garboard"
)

func machine(node gb.Node, _ Settings) error {
	var printed struct{ A int }
	check(node.Observe("echo", `{"a": 1}`).JSON(&printed))
	say("json", printed.A)
	say("bytes", len(must(node.Observe("echo", "abc").Bytes())))
	say("succeeds", must(node.Observe("true").Succeeds()), must(node.Observe("false").Succeeds()))
	say("script", must(node.ChangeSh(`echo "$1"`, "a b").Text()))
	if exited := (*gb.Error)(nil); errors.As(must(node.ObserveSh("seq 100000 109999; exit 3").Output()).Check(), &exited) {
		var details struct {
			Status int
			Output string
		}
		check(json.Unmarshal(exited.Details, &details))
		say("tail", details.Status, strings.Split(details.Output, "\n")[0])
	}
	say("exists", must(node.File("reversed").Exists()), must(node.File("absent").Exists()))
	must(node.File("reversed").Through(gb.ObserveLocal("rev")).Download("local/again"))
	say("download through", strings.TrimSpace(present(gb.LocalFile("local/again").ReadText())))
	say("node", node.Matches("worker"), node.Matches("closed"), node.IsControlPlane())
	run := gb.CurrentRun()
	say("run", run.Stage, run.Attempt, run.Chosen == nil, run.NodesPending)
	return nil
}

func cluster(settings Settings) error {
	maps := gb.Kind("v1", "ConfigMap").Namespace(settings.Namespace)
	metadata := gb.Object{"name": "e", "namespace": settings.Namespace}
	must(gb.ApplyObject(gb.Object{"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}))
	named, looks := maps.Name("e"), 0
	must(named.Edit(func(it gb.Object) (gb.Object, error) {
		if looks++; looks == 1 {
			must(named.MergePatch(gb.Object{"data": gb.Object{"by": "other"}}))
		}
		data, _ := it["data"].(gb.Object)
		by, _ := data["by"].(string)
		labels := map[string]map[string]string{"labels": {"a": "b"}}
		return gb.Object{"metadata": labels, "data": gb.Object{"by": by + "+me"}}, nil
	}))
	var edited struct {
		Metadata struct{ Labels struct{ A string } }
		Data     struct{ By string }
	}
	must(named.Get(&edited))
	leave := func(gb.Object) (gb.Object, error) { return nil, nil }
	say("edit", edited.Data.By, edited.Metadata.Labels.A, must(named.Edit(leave)) == nil)
	say("edit", code(maps.Name("absent").Edit(leave)))
	var answer struct{ Status struct{ Allowed bool } }
	check(gb.ReviewAccess(gb.Object{
		"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview",
		"spec": gb.Object{"resourceAttributes": gb.Object{"verb": "get", "resource": "pods"}},
	}, &answer))
	say("review", answer.Status.Allowed)
	say("pod change", code(gb.Pod{Namespace: settings.Namespace, Name: "absent"}.Change("true").Run()))
	return nil
}

func web(settings Settings) error {
	echo, absent := settings.Site+"/echo", settings.Site+"/absent"
	var echoed struct{ A int }
	check(must(must(gb.ObserveHTTP("POST", echo).JSON(gb.Object{"a": 1})).Send()).JSON(&echoed))
	say("json", echoed.A)
	say("check", code(must(gb.GetHTTP(echo).Send()).Check()), code(must(gb.GetHTTP(absent).Send()).Check()))
	wait := gb.Wait{What: "it", Timeout: 50 * time.Millisecond, Every: 10 * time.Millisecond}
	for _, url := range []string{echo, absent, settings.Open} {
		say("probe", code(wait.Until(gb.GetHTTP(url).Probe(func(status int) bool { return status == 200 }))))
	}
	looks := 0
	look := func() (bool, error) {
		if looks++; looks < 3 {
			return false, errors.New("not up")
		}
		return true, nil
	}
	say("through errors", code(gb.WaitFor("it", time.Minute, look)))
	wait.Timeout, wait.ThroughErrors = time.Minute, true
	say("through errors", code(wait.Until(look)))
	return nil
}

func values(settings Settings) error {
	store := gb.ThisRun()
	check(store.SetJSON("chosen", []string{"n1"}))
	var chosen []string
	must(store.GetJSON("chosen", &chosen))
	say("state json", chosen[0], !must(store.Optional().GetJSON("absent", &chosen)))
	_, _, missing := store.GetText("absent")
	say("state missing", code(missing))
	made := func(text string) gb.Value {
		return must(store.GetOrMake("made", func() (gb.Content, error) { return gb.Text(text), nil }))
	}
	say("get or make", made("first"), made("second"))
	var transformed []any
	for _, how := range []gb.Transformation{gb.Trim, gb.LastLine, gb.Base64, gb.Hex, gb.URLEncoded, gb.JSONQuoted, gb.ShellQuoted} {
		transformed = append(transformed, must(gb.Transform(gb.Text("a b"), how)))
	}
	say("transforms", transformed...)
	say("from base64", must(gb.Transform(gb.Text("aGk="), gb.FromBase64)))
	say("generate", code(gb.CheckSecret(must(gb.RandomBase64(8)))), code(gb.CheckSecret(must(gb.RandomBytes(8)))))
	say("merge", code(gb.Durable().Set("merged", must(gb.Merge(gb.Text("a: 1"), gb.Object{"b": settings.Token})))))
	return nil
}

func part(namespace string) error {
	say("settings at", namespace)
	return nil
}

func helpers() []gb.Stage {
	return []gb.Stage{
		gb.Each("machine", machine).Nodes("n1"),
		gb.Once("cluster", cluster),
		gb.Once("web", web),
		gb.Once("values", values),
		gb.Once("part", part).SettingsAt("/namespace"),
	}
}

func computed(Settings) ([]gb.Stage, error) {
	name := must(gb.FirstNode("worker")).Name
	stage := gb.Each("for-"+name, func(node gb.Node, _ Settings) error {
		say("computed", gb.CurrentRun().Stage, node.Name)
		return nil
	})
	stage = stage.Summary("Has every harmless option").NodesFrom("chosen").Group("roll").Rolling(2)
	return []gb.Stage{
		gb.Once("choose", func(Settings) error { return gb.ThisRun().SetJSON("chosen", []string{name}) }),
		stage.Concurrency(1).Timeout(time.Minute).Retries(1, time.Second).KeepGoing(),
	}, nil
}
