// The conformance module in TypeScript. ../../README.md has the rules.

import { each, Failure, type Node, once, ops, workflow } from "garboard";
import { computed, helpers } from "./helpers";
import { commands, files, programs } from "./machines";
import { cluster, requests } from "./network";
import { calls, mark } from "./operations";
import { code, say, settings } from "./shared";
import { asksFirst, nodes, reports, revealing, secretWork, stores } from "./values";

const n1 = { nodes: ["n1"] };

/** A plan withholds the change, and so can't know its output. */
function withheld(node: Node) {
  const output = node.change(["echo", "made"]).run();
  say("withheld", output.withheld);
  say(
    "result",
    code(() => ops.run(node, { script: "echo made" }).stdout),
  );
  say("output", output.text());
}

function ownError() {
  throw new Failure("ask a person", "waiting");
}

function crash() {
  throw new Error("the disk is on fire");
}

export default workflow({
  name: "conformance",
  version: "1.0.0",
  settings,
  permissions: {
    exec: ["*"],
    sudo: ["*"],
    kubectl: ["*"],
    cluster_kinds: ["*"],
    http: ["*"],
    process: ["printenv", "rev"],
    reveal: ["token"],
    write: ["local"],
  },
  operations: { mark },
  actions: {
    apply: {
      summary: "Call everything",
      stages: [
        each("exec", commands, n1),
        each("files", files, n1),
        each("kubectl", cluster, n1),
        each("process", programs, n1),
        once("http", requests),
        once("state", stores),
        once("secrets", secretWork),
        once("reveal", revealing),
        once("inventory", nodes),
        each("report", reports, n1),
        each("care", asksFirst, n1),
        each("operations", calls, n1),
      ],
    },
    helpers: { summary: "Use what the SDK adds", stages: helpers },
    computed: { summary: "List stages by the inventory", stages: computed },
    end: {
      summary: "End badly",
      stages: [
        each("host-error", (node) => node.observeSh("echo why >&2; exit 3").run(), n1),
        each("own-error", ownError, n1),
        each("crash", crash, n1),
      ],
    },
    withhold: { summary: "Need a change's output", stages: [each("need", withheld, n1)] },
  },
});
