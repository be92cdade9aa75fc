import { Failure, type Node, operations, ops, Secret, s, secrets } from "garboard";
import * as awkward from "./awkward";
import { code, type Settings, say } from "./shared";

export const mark = operations.offer({
  summary: "Leaves a mark",
  arguments: s.object({
    path: s.string(),
    token: s.secret(),
    from: s.string().describe("The template."),
    notify: s.string().default(""),
  }),
  result: s.object({ changed: s.boolean(), said: s.string(), token: s.secret() }),
  check({ path }) {
    if (!path) throw Failure.inSettings("/path", "the path is empty");
  },
  run(call, { path, token, from, notify }) {
    const user = ops.read(call, { script: "id -u" }).stdout;
    const { changed } = ops.file(call, { path, template: from });
    call.file(`${path}.token`).write(token);
    return { changed, said: `${notify}${user}`, token };
  },
});

export function calls(node: Node, { token }: Settings) {
  const read = ops.read(node, { script: "echo $A; exit 3", env: { A: "one" }, status: 3 });
  say("call", read.stdout, read.status);
  const kept = ops.read(node, { script: 'echo "$A"', env: { A: token }, secret_output: true }).stdout;
  say("call", kept instanceof Secret && secrets.equal(kept, token));
  say(
    "call",
    code(() => ops.read(node, { script: "false" })),
    code(() => operations.on(node).run("builtin:steps/absent")),
    code(() => operations.on(node).run("conformance/mark", { path: 7, token, from: "" })),
    code(() => awkward.mark(node, { path: "", token, from: "" })),
    code(() => awkward.mark(operations.on(), { path: "mark", token, from: "" })),
  );

  const root = operations.on(node, { sudo: true, vars: { word: "two" } });
  const given = { path: "mark", token, from: "local/mark.j2", notify_: "user " };
  const marked = awkward.mark(root, { ...given, notify: "marked", vars: { word: "one" } });
  say("call answer", marked.changed, marked.said, secrets.equal(marked.token, token));
  for (const handles of ["other", "marked"])
    say("call answer", awkward.mark(root, { ...given, handles }).changed, node.isOwed("marked"));
  say("call", ops.read(root, { script: "cat mark" }).stdout);
}
