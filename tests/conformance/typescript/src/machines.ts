import { localFile, type Node, outputs, process, readAll, secrets, writeAll } from "garboard";
import { code, found, type Settings, say } from "./shared";

export function commands(node: Node, { token }: Settings) {
  say("command command.capture command.run", node.observe(["echo", "a b", "é'$x"]).text());
  const output = node.observeSh("echo out; echo err >&2; exit 3").output();
  say("command.run", output.status, output.stdout, output.stderr);
  say(
    "command.check",
    code(() => node.observe(["false"]).run()),
  );
  say("command.sudo", node.change(["id", "-u"], { label: "who", sudo: true }).text());
  say("command.label", "see the change above");
  const script = node.observeSh(`echo "$A $(cat) $(pwd) $(cat "$F") \${#T}"`, {
    env: { A: "one", T: token },
    stdin: "two",
    cwd: "/usr",
    scratchFiles: { F: "three" },
  });
  say("command.env command.stdin command.cwd command.scratch-file", script.text());
  say(
    "command.timeout",
    code(() => node.observe(["sleep", "60"], { timeout: 100 }).run()),
  );
  say("command.capture-secret", secrets.equal(node.observe(["printf", "open sesame"]).secret(), token));
  node.observe(["echo", "shown"], { showOutput: true }).run();
  say("command.show-output", "see the output above");
  say(
    "command.ends-connection",
    code(() => node.observe(["true"], { endsConnection: true }).run()),
  );

  node.change(["true"], { owes: ["first", "second"] }).run();
  say("command.owes is-owed", node.isOwed("first"));
  node.change(["true"], { settles: "first" }).run();
  say("command.settles", node.isOwed("first"));
  const wasOwed = node.ifOwed("second", () => {});
  say("settle", wasOwed, node.isOwed("second"));
  node.owe("third");
  say("owe", node.isOwed("third"));

  const [good, bad] = [node.observe(["echo", "job"]).start(), node.observe(["false"]).start()];
  say("command.start job.wait", good.wait().text(), code(bad.wait));
  const [first, second] = outputs([node.observe(["echo", "1"]), node.observe(["false"])]);
  say("run-all", first.text(), second.status);
}

export function files(node: Node, { token }: Settings) {
  const listed = (bytes?: Uint8Array) => `[${found(bytes).join(", ")}]`;
  const file = node.file("d/a", { mode: 0o640, owner: "root", group: "daemon", sudo: true, owes: "reload" });
  say("file file.write file.owes", file.write("é\n"), file.write("é\n"), node.isOwed("reload"));
  const { size, mode, owner, group } = found(file.stat());
  say("file.stat file.mode file.owner file.group file.sudo", size, mode.toString(8), owner, group);
  say("file.read", listed(file.read()));
  say("file.read", node.file("absent").read() === undefined);
  say(
    "file.read",
    code(() => node.file("d").read()),
  );
  say("file.sha256", file.sha256());
  node.file("d/bytes", { hideDiff: true }).write(Uint8Array.of(0, 255));
  say("file.write", listed(node.file("d/bytes").read()));
  say("file.hide-diff", node.file("d/hidden", { hideDiff: true }).write("no diff\n"));
  say("file.show-diff", node.file("d/shown", { mode: 0o600, showDiff: true }).write("a diff\n"));
  node.file("d/secret").write(token);
  say("file.read-secret", secrets.equal(found(node.file("d/secret").readSecret()), token));
  say("file.make-directory", node.file("d/e").makeDirectory());
  node.file("d/link").link("a");
  say("file.link", node.file("d/link").stat()?.target);
  say("file.entries", ...found(node.file("d").entries()));

  localFile("local/up").write("abc\n");
  say("file.local file.upload", node.file("d/up").upload("local/up"));
  node.file("d/up").download("local/down");
  say("file.download", localFile("local/down").readText()?.trimEnd());
  say(
    "file.local",
    code(() => localFile("elsewhere").read()),
  );

  const written = writeAll([
    [node.file("d/a"), "é\n"],
    [node.file("d/b"), "b\n"],
  ]);
  say("write-all", ...written);
  say("read-all", ...readAll([node.file("d/b"), node.file("absent")]).map((bytes) => bytes !== undefined));
  const folder = node.file("d");
  say(
    "file.remove",
    code(() => folder.remove()),
    folder.remove({ recursive: true }),
    folder.remove(),
  );
}

export function programs(node: Node) {
  say("program", process.observe(["printenv", "A"], { env: { A: "one" } }).text());
  say(
    "program",
    code(() => process.change(["date"]).run()),
  );
  const lent = process.observe(["printenv", "KUBECONFIG"], { withKubeconfig: true }).text();
  say("with-kubeconfig", lent.startsWith("/"));
  const options = process.observe(["printenv", "O"], { withSshOptions: { O: node } }).text();
  say("with-ssh-options", options.startsWith("-F "));
  const file = node.file("reversed");
  file.upload("local/up", { through: process.observe(["rev"]) });
  say("pass-through", file.readText()?.trimEnd());
}
