package main

import (
	"fmt"
	"strings"
	"time"

	gb "garboard"
)

func exec(node gb.Node, settings Settings) error {
	say("command command.capture command.run", must(node.Observe("echo", "a b", "é'$x").Text()))
	output := must(node.ObserveSh("echo out; echo err >&2; exit 3").Output())
	say("command.run", must(output.Status()), must(output.StdoutText()), must(output.StderrText()))
	say("command.check", code(node.Observe("false").Run()))
	say("command.sudo", must(node.Change("id", "-u").Label("who").Sudo().Text()))
	say("command.label", "see the change above")
	script := node.ObserveSh(`echo "$A $(cat) $(pwd) $(cat "$F") ${#T}"`).Env("A", gb.Text("one")).Env("T", settings.Token)
	script = script.Stdin(gb.Text("two")).Cwd("/usr").ScratchFile("F", gb.Text("three"))
	say("command.env command.stdin command.cwd command.scratch-file", must(script.Text()))
	say("command.timeout", code(node.Observe("sleep", "60").Timeout(100*time.Millisecond).Run()))
	say("command.capture-secret", must(gb.Equal(must(node.Observe("printf", "open sesame").Secret()), settings.Token)))
	check(node.Observe("echo", "shown").ShowOutput().Run())
	say("command.show-output", "see the output above")
	say("command.ends-connection", code(node.Observe("true").EndsConnection().Run()))

	check(node.Change("true").Owes("first").Owes("second").Run())
	say("command.owes is-owed", must(node.IsOwed("first")))
	check(node.Change("true").Settles("first").Run())
	say("command.settles", must(node.IsOwed("first")))
	say("settle", must(node.IfOwed("second", func() error { return nil })), must(node.IsOwed("second")))
	check(node.Owe("third"))
	say("owe", must(node.IsOwed("third")))

	good, bad := node.Observe("echo", "job").Start(), node.Observe("false").Start()
	say("command.start job.wait", must(must(good.Wait()).Text()), code(bad.Wait()))
	both := must(gb.RunAll(node.Observe("echo", "1"), node.Observe("false")))
	say("run-all", must(both[0].Text()), must(both[1].Status()))
	return nil
}

func files(node gb.Node, settings Settings) error {
	numbers := func(file gb.File) string { return strings.ReplaceAll(fmt.Sprint(present(file.Read())), " ", ", ") }
	file, accent := node.File("d/a").Mode(0o640).Owner("root").Group("daemon").Sudo().Owes("reload"), gb.Text("é\n")
	say("file file.write file.owes", must(file.Write(accent)), must(file.Write(accent)), must(node.IsOwed("reload")))
	about := present(file.Stat())
	say("file.stat file.mode file.owner file.group file.sudo", about.Size, fmt.Sprintf("%o", about.Mode), about.Owner, about.Group)
	say("file.read", numbers(file))
	say("file.read", absent(node.File("absent").Read()))
	say("file.read", code(node.File("d").Read()))
	say("file.sha256", present(file.SHA256()))
	must(node.File("d/bytes").HideDiff().Write(gb.Bytes([]byte{0, 255})))
	say("file.write", numbers(node.File("d/bytes")))
	say("file.hide-diff", must(node.File("d/hidden").HideDiff().Write(gb.Text("no diff\n"))))
	say("file.show-diff", must(node.File("d/shown").Mode(0o600).ShowDiff().Write(gb.Text("a diff\n"))))
	must(node.File("d/secret").Write(settings.Token))
	say("file.read-secret", must(gb.Equal(present(node.File("d/secret").ReadSecret()), settings.Token)))
	say("file.make-directory", must(node.File("d/e").MakeDirectory()))
	must(node.File("d/link").Link("a"))
	say("file.link", present(node.File("d/link").Stat()).Target)
	say("file.entries", strings.Join(present(node.File("d").Entries()), " "))

	must(gb.LocalFile("local/up").Write(gb.Text("abc\n")))
	say("file.local file.upload", must(node.File("d/up").Upload("local/up")))
	must(node.File("d/up").Download("local/down"))
	say("file.download", strings.TrimSpace(present(gb.LocalFile("local/down").ReadText())))
	say("file.local", code(gb.LocalFile("elsewhere").Read()))

	written := must(gb.WriteAll(
		gb.FileWrite{File: node.File("d/a"), Content: accent},
		gb.FileWrite{File: node.File("d/b"), Content: gb.Text("b\n")},
	))
	say("write-all", written[0], written[1])
	read := must(gb.ReadAll(node.File("d/b"), node.File("absent")))
	say("read-all", read[0] != nil, read[1] != nil)
	folder := node.File("d")
	say("file.remove", code(folder.Remove()), must(folder.RemoveAll()), must(folder.Remove()))
	return nil
}

func process(node gb.Node, _ Settings) error {
	say("program", must(gb.ObserveLocal("printenv", "A").Env("A", gb.Text("one")).Text()))
	say("program", code(gb.ChangeLocal("date").Run()))
	say("with-kubeconfig", strings.HasPrefix(must(gb.ObserveLocal("printenv", "KUBECONFIG").WithKubeconfig().Text()), "/"))
	say("with-ssh-options", strings.HasPrefix(must(gb.ObserveLocal("printenv", "O").WithSSHOptions(node, "O").Text()), "-F "))
	file := node.File("reversed")
	must(file.Through(gb.ObserveLocal("rev")).Upload("local/up"))
	say("pass-through", strings.TrimSpace(present(file.ReadText())))
	return nil
}
