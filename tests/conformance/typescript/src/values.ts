import {
  care,
  inventory,
  type Node,
  report,
  reveal,
  run,
  Secret,
  secrets,
  secs,
  state,
  wait,
  yamlDocuments,
} from "garboard";
import { code, found, type Settings, say } from "./shared";

export function stores({ token }: Settings) {
  const kept = state.durable();
  kept.set("a/1", "one");
  say("store.durable store.set store.get", kept.getText("a/1"));
  const swap = (expected?: string) => kept.swap("a/2", expected, "two");
  say("store.swap", swap(), swap(), swap("two"));
  kept.set("b", "");
  say("store.keys", ...kept.keys("a/"));
  kept.delete("a/1");
  say("store.set", kept.getText("a/1") ?? "none");
  say(
    "store.set",
    code(() => kept.set("secret", token)),
  );

  state.thisRun().set("secret", token);
  say("store.this-run", secrets.equal(found(state.thisRun().getSecret("secret")), token));
  state.outputs().set("offer", "three");
  say("store.outputs", state.outputsOf("conformance").getText("offer"));
  say(
    "store.outputs",
    code(() => state.outputsOf("other").set("offer", "four")),
  );
}

export function secretWork({ token }: Settings) {
  const [one, other] = [secrets.generate(16), secrets.generate(16)];
  say("generate equal", secrets.equal(one, one), secrets.equal(one, other));
  say("join", secrets.join("a", "b"));
  say(
    "join equal",
    code(() => secrets.equal(secrets.join("open ", one), token)),
  );
  say("transform", secrets.transform("hi", "base64"));
  say("transform", secrets.transform('{"a": ["x"]}', "pointer:/a/0"));
  say(
    "transform",
    code(() => secrets.transform("{}", "pointer:/absent")),
  );
  say("transform", JSON.stringify(yamlDocuments("a: 1\n---\n---\nb\n")));
  say(
    "check",
    code(() => secrets.check(token)),
  );
  say("fill", secrets.fillJson({ a: "b" }));
  const filled = secrets.fillJson({ a: one });
  say(
    "fill equal",
    code(() => filled instanceof Secret && secrets.equal(filled, one)),
  );
  say(
    "merge",
    String(secrets.merge("a: 1\n", { b: 2 }))
      .trimEnd()
      .replaceAll("\n", ", "),
  );
}

export function revealing({ token }: Settings) {
  say("text", reveal(token).length);
  say(
    "text",
    code(() => reveal(secrets.generate(16))),
  );
}

export function nodes() {
  say("nodes", ...inventory.nodes().map((node) => node.name));
  const node = inventory.first("worker");
  say("nodes", node.clusterAddress, ...node.groups, node.labels.disk, node.vars.rack);
}

export function reports(node: Node) {
  report.step("a step");
  report.progress(1, 3);
  report.warn("a warning");
  report.table("Disks", ["node", "size"], [[node.name, "1T"]]);
  console.log("a printed line");
  say("step progress warn table note", run.environment, run.action, run.isPlan);
  let looks = 0;
  wait("the third look", { timeout: secs(60), every: 10 }, () => ++looks === 3);
  const never = code(() => wait("the tide", { timeout: 50, every: 10 }, () => false));
  say("wait wait.again", looks, never);
}

export function asksFirst(node: Node) {
  say(
    "disrupt",
    code(() => care.disrupt(node)),
  );
  say(
    "destroy",
    code(() => care.destroy("the old disk")),
  );
}
