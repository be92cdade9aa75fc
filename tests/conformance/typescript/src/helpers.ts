// What the SDK builds on the WIT's functions. ../../helpers.txt has the notes.

import {
  decode,
  each,
  Failure,
  http,
  inventory,
  kubectl,
  localFile,
  mins,
  type Node,
  once,
  process,
  run,
  s,
  secrets,
  secs,
  state,
  wait,
} from "garboard";
import { code, found, type Settings, say } from "./shared";

function machine(node: Node) {
  say("json", node.observe(["echo", '{"a": 1}']).json<{ a: number }>().a);
  say("bytes", node.observe(["echo", "abc"]).bytes().length);
  say("succeeds", node.observe(["true"]).succeeds(), node.observe(["false"]).succeeds());
  say("script", node.changeSh('echo "$1"', { args: ["a b"] }).text());
  try {
    node.observeSh("seq 100000 109999; exit 3").output().check();
  } catch (error) {
    const { status, output } = (error as Failure).context("count").details as {
      status: number;
      output: string;
    };
    say("tail", status, output.split("\n")[0]);
  }
  say("exists", node.file("reversed").exists(), node.file("absent").exists());
  node.file("reversed").download("local/again", { through: process.observe(["rev"]) });
  say("download through", localFile("local/again").readText()?.trimEnd());
  say("node", node.matches("worker"), node.matches("closed"), node.isControlPlane);
  say("run", run.stage, run.attempt, run.chosen === undefined, run.nodesArePending);
}

function cluster({ namespace }: Settings) {
  type ConfigMap = kubectl.KubeObject & { data?: { by: string } };
  kubectl.apply({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "e" } }, { namespace });
  const named = kubectl.objects<ConfigMap>("v1", "ConfigMap", { namespace, name: "e" });
  let looks = 0;
  named.edit(({ data }) => {
    if (++looks === 1) named.patch({ data: { by: "other" } });
    return { metadata: { labels: { a: "b" } }, data: { by: `${data?.by ?? ""}+me` } };
  });
  const [edited, left] = [found(named.get()), named.edit(() => undefined)];
  say("edit", edited.data?.by, edited.metadata.labels?.a, left === undefined);
  say(
    "edit",
    code(() => kubectl.objects("v1", "ConfigMap", { name: "absent" }).edit(() => undefined)),
  );
  const review = {
    apiVersion: "authorization.k8s.io/v1",
    kind: "SelfSubjectAccessReview",
    spec: { resourceAttributes: { verb: "get", resource: "pods" } },
  };
  say("review", kubectl.review<{ status: { allowed: boolean } }>(review).status.allowed);
  say(
    "pod change",
    code(() => kubectl.pod(namespace, "absent").change(["true"]).run()),
  );
}

function web({ site, open }: Settings) {
  const [echo, absent] = [`${site}/echo`, `${site}/absent`];
  say(
    "json",
    http
      .observe("POST", echo, { json: { a: 1 } })
      .send()
      .json<{ a: number }>().a,
  );
  say("check", ...[echo, absent].map((url) => code(() => http.get(url).send().check())));
  for (const url of [echo, absent, open]) {
    say(
      "probe",
      code(() => wait("it", { timeout: 50, every: 10 }, () => http.get(url).probe())),
    );
  }
  let looks = 0;
  const look = () => {
    if (++looks < 3) throw new Failure("not up");
    return true;
  };
  for (const throughErrors of [false, true]) {
    say(
      "through errors",
      code(() => wait("it", { timeout: mins(1), every: 10, throughErrors }, look)),
    );
  }
}

function values({ token }: Settings) {
  const store = state.thisRun();
  store.setJson("chosen", ["n1"]);
  say("state json", store.getJson<string[]>("chosen")?.[0], store.optional().getJson("absent") === undefined);
  say(
    "state missing",
    code(() => store.getText("absent")),
  );
  const made = ["first", "second"].map((text) => store.getOrMake("made", () => text));
  say("get or make", ...made.map((bytes) => decode(bytes as Uint8Array)));
  const hows = ["trim", "last-line", "base64", "hex", "url", "json", "shell"] as const;
  say("transforms", ...hows.map((how) => secrets.transform("a b", how)));
  say("from base64", secrets.transform("aGk=", "from-base64"));
  const encodings = ["base64", "raw"] as const;
  say("generate", ...encodings.map((encoding) => code(() => secrets.check(secrets.generate(8, encoding)))));
  const merged = secrets.merge("a: 1", { b: token });
  say(
    "merge",
    code(() => state.durable().set("merged", merged)),
  );
}

export const helpers = [
  each("machine", machine, { nodes: ["n1"] }),
  once("cluster", cluster),
  once("web", web),
  once("values", values),
  once("part", (namespace) => say("settings at", namespace), { settingsAt: s.string().at("/namespace") }),
];

export function computed() {
  const { name } = inventory.first("worker");
  return [
    once("choose", () => state.thisRun().setJson("chosen", [name])),
    each(`for-${name}`, (node) => say("computed", run.stage, node.name), {
      summary: "Has every harmless option",
      nodesFrom: "chosen",
      group: "roll",
      rolling: 2,
      concurrency: 1,
      timeout: mins(1),
      retries: 1,
      retryDelay: secs(1),
      keepGoing: true,
    }),
  ];
}
