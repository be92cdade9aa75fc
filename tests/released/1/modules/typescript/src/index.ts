import { each, type Infer, type Node, s, secs, wait, workflow } from "garboard";

const settings = s.object({
  server: s.string().describe("The time server."),
});

function timeSync(node: Node, { server }: Infer<typeof settings>) {
  node
    .file("/etc/chrony/conf.d/site.conf", { sudo: true, owes: "restart" })
    .write(`server ${server} iburst\n`);
  node.ifOwed("restart", () => node.change(["systemctl", "restart", "chrony"], { sudo: true }).run());
  wait("clock in sync", { timeout: secs(60) }, () => node.observe(["chronyc", "waitsync", "1"]).succeeds());
}

export default workflow({
  name: "clock",
  version: "1.0.0",
  settings,
  permissions: { exec: ["all"], sudo: ["all"] },
  actions: { apply: { summary: "Keep the clocks in sync", stages: [each("time-sync", timeSync)] } },
});
