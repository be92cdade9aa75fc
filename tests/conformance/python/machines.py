from garboard import File, Node, process, read_all, run_all, write_all

from common import Settings, code, found, say


def commands(node: Node, settings: Settings) -> None:
    say("command command.capture command.run", node.observe(["echo", "a b", "é'$x"]).text)
    output = node.observe_sh("echo out; echo err >&2; exit 3", check=False)
    say("command.run", output.status, output.text, output.stderr)
    say("command.check", code(lambda: node.observe(["false"])))
    say("command.sudo", node.change(["id", "-u"], label="who", sudo=True).text)
    say("command.label", "see the change above")
    output = node.observe_sh(
        'echo "$A $(cat) $(pwd) $(cat "$F") ${#T}"',
        env={"A": "one", "T": settings.token},
        stdin="two",
        cwd="/usr",
        scratch_files={"F": "three"},
    )
    say("command.env command.stdin command.cwd command.scratch-file", output.text)
    say("command.timeout", code(lambda: node.observe(["sleep", "60"], timeout=0.1)))
    secret = node.observe(["printf", "open sesame"], capture="secret").secret
    say("command.capture-secret", secret.equals(settings.token))
    node.observe(["echo", "shown"], show_output=True)
    say("command.show-output", "see the output above")
    say("command.ends-connection", code(lambda: node.observe(["true"], ends_connection=True)))

    node.change(["true"], owes=["first", "second"])
    say("command.owes is-owed", node.is_owed("first"))
    node.change(["true"], settles="first")
    say("command.settles", node.is_owed("first"))
    say("settle", node.if_owed("second", lambda: None), node.is_owed("second"))
    node.owe("third")
    say("owe", node.is_owed("third"))

    good, bad = (node.command(argv, changes=False).start() for argv in (["echo", "job"], ["false"]))
    say("command.start job.wait", good.wait().text, code(bad.wait))
    first, second = run_all(node.command(argv, changes=False, check=False) for argv in (["echo", "1"], ["false"]))
    say("run-all", first.text, second.status)


def files(node: Node, settings: Settings) -> None:
    file = node.file("d/a", mode=0o640, owner="root", group="daemon", sudo=True, owes="reload")
    say("file file.write file.owes", file.write("é\n"), file.write("é\n"), node.is_owed("reload"))
    about = found(file.stat())
    say("file.stat file.mode file.owner file.group file.sudo", about.size, f"{about.mode:o}", about.owner, about.group)
    say("file.read", list(found(file.read())))
    say("file.read", node.file("absent").read() is None)
    say("file.read", code(node.file("d").read))
    say("file.sha256", file.sha256())
    node.file("d/bytes", hide_diff=True).write(b"\x00\xff")
    say("file.write", list(found(node.file("d/bytes").read())))
    say("file.hide-diff", node.file("d/hidden", hide_diff=True).write("no diff\n"))
    say("file.show-diff", node.file("d/shown", mode=0o600, show_diff=True).write("a diff\n"))
    node.file("d/secret").write(settings.token)
    say("file.read-secret", found(node.file("d/secret").read_secret()).equals(settings.token))
    say("file.make-directory", node.file("d/e").make_directory())
    node.file("d/link").link("a")
    say("file.link", found(node.file("d/link").stat()).target)
    say("file.entries", *found(node.file("d").entries()))

    File.local("local/up").write("abc\n")
    say("file.local file.upload", node.file("d/up").upload("local/up"))
    node.file("d/up").download("local/down")
    say("file.download", found(File.local("local/down").read_text()).rstrip())
    say("file.local", code(File.local("elsewhere").read))

    say("write-all", *write_all([(node.file("d/a"), "é\n"), (node.file("d/b"), "b\n")]))
    say("read-all", *(it is not None for it in read_all([node.file("d/b"), node.file("absent")])))
    folder = node.file("d")
    say("file.remove", code(folder.remove), folder.remove(recursive=True), folder.remove())


def programs(node: Node, _: Settings) -> None:
    say("program", process.observe(["printenv", "A"], env={"A": "one"}).text)
    say("program", code(lambda: process.change(["date"])))
    say("with-kubeconfig", process.observe(["printenv", "KUBECONFIG"], with_kubeconfig=True).text.startswith("/"))
    say("with-ssh-options", process.observe(["printenv", "O"], with_ssh_options={"O": node}).text.startswith("-F "))
    file = node.file("reversed")
    file.upload("local/up", through=process.command(["rev"], changes=False))
    say("pass-through", found(file.read_text()).rstrip())
