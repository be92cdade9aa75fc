package main

import (
	"strings"
	"time"

	gb "garboard"
)

type object struct {
	Kind     string
	Metadata struct{ Name string }
	Data     struct{ Colour string }
}

func names(objects gb.Objects) string {
	var items []object
	check(objects.Items(&items))
	var found []string
	for _, item := range items {
		found = append(found, item.Metadata.Name)
	}
	return strings.Join(found, " ")
}

func kubectl(node gb.Node, settings Settings) error {
	namespace, kubeconfig := settings.Namespace, gb.LocalFile("local/kubeconfig")
	byValue := gb.ConnectionFromValue(present(kubeconfig.ReadSecret()))
	check(byValue.Server(settings.Open).Publish())
	say("connection.from-value connection.server connection.publish", code(gb.ServerInfo("/livez")))
	check(byValue.Via(must(gb.FirstNode("closed"))).Publish())
	say("connection.via", code(gb.ServerInfo("/livez")))
	check(gb.ConnectionFromFile(kubeconfig).Publish())
	say("connection.from-file server-info", must(gb.ServerInfo("/livez")))

	must(gb.ApplyObject(gb.Object{"apiVersion": "v1", "kind": "Namespace", "metadata": gb.Object{"name": namespace}}))
	red := func(name string) gb.Manifests {
		const yaml = "apiVersion: v1\nkind: ConfigMap\nmetadata: { name: %[1]s, labels: { of: %[1]s } }\ndata: { colour: red }"
		return gb.NewManifests(gb.Textf(yaml, name)).Namespace(namespace)
	}
	say("manifests manifests.namespace manifests.apply", must(red("a").Apply()), must(red("a").Apply()), must(red("b").Apply()))
	green := gb.LocalManifests("local/manifests").Namespace(namespace).IgnoreFields("/data/colour")
	say("manifests.add manifests.add-local manifests.ignore-field", must(green.Apply()), code(green.Add("bad.yaml", gb.Text("[")).Apply()))
	none := gb.NewManifests(gb.Text("")).Namespace(namespace)
	printed := none.AddOutput("echo", node.Observe("echo", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"))
	check(printed.Preview(printed))
	say("manifests.add-output manifests.identities manifests.preview manifests.apply-as",
		must(printed.Identities())[0].Name, must(none.ApplyAs("none")).Count)

	maps := gb.Kind("v1", "ConfigMap").Namespace(namespace)
	a, blue := maps.Name("a"), gb.Object{"data": gb.Object{"colour": "blue"}}
	add := []gb.Object{{"op": "add", "path": "/data/size", "value": "2"}}
	say("objects.patch", must(a.MergePatch(blue)), must(a.StrategicPatch(blue)), must(a.JSONPatch(add)))
	var found object
	must(a.Get(&found))
	say("objects objects.namespace objects.name objects.get", found.Data.Colour)
	say("objects.items objects.label-selector", names(maps.Labels("of=b")))
	say("objects.field-selector", names(maps.Fields("metadata.name=a")))
	say("objects.items", code(gb.Kind("v1", "Nonsense").Items(new([]object))))
	say("objects.subresource", !must(a.Subresource("status").Get(&found)))
	say("objects.wait", code(a.Wait("deleted", 200*time.Millisecond)))
	say("objects.delete", must(a.Delete()), must(a.Delete()), !must(a.Get(&found)))

	secret := gb.Object{
		"apiVersion": "v1", "kind": "Secret", "metadata": gb.Object{"name": "s", "namespace": namespace},
		"stringData": gb.Object{"token": settings.Token},
	}
	check(gb.CreateObject(secret, &found))
	say("create", found.Kind, code(gb.CreateObject(secret, nil)))
	pod := gb.Pod{Namespace: namespace, Name: "absent", Container: "main"}
	say("pod pod.evict", must(pod.Evict()))
	say("pod.container pod.logs", code(pod.Logs(5)))
	say("pod.command", code(pod.Observe("true").Run()))
	return nil
}

func http(settings Settings) error {
	get := func(path string) gb.Request { return gb.GetHTTP(settings.Site + path) }
	status := func(response gb.Response, err error) int { return must(must(response, err).Status()) }
	echo := must(gb.ChangeHTTP("PUT", settings.Site+"/echo").Header("X-Token", settings.Token).Body(gb.Text("é")).Send())
	say("request request.header request.body request.send", must(echo.Status()), must(echo.Text()), must(echo.Header("X-Token-Length")))
	say("request.follow-redirects", status(get("/moved").Send()), status(get("/moved").FollowRedirects().Send()))
	say("request.timeout", code(get("/never").Timeout(200*time.Millisecond).Send()))
	say("request.discard-body", len(must(must(get("/token").DiscardBody().Send()).Bytes())))
	say("request.capture-secret", must(gb.Equal(must(must(get("/token").CaptureSecret().Send()).Secret()), settings.Token)))
	say("request.start exchange.wait", status(get("/absent").Start().Wait()))
	say("request.via", code(get("/echo").Via(must(gb.FirstNode("closed"))).Send()))
	say("request.via-pod", code(get("/echo").ViaPod(settings.Namespace, "absent").Send()))

	open := gb.GetHTTP(settings.Open)
	say("request.insecure", code(open.Send()), must(must(open.Insecure().Send()).Certificate())[0])
	read := func(name string) gb.Value { return gb.Bytes(present(gb.LocalFile("local/" + name).Read())) }
	mutual := gb.GetHTTP(settings.Mutual).Trust(read("ca.pem")).ClientCertificate(read("client.pem"), read("client.key"))
	say("request.trust request.client-certificate", status(mutual.Send()))
	return nil
}
