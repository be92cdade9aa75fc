import { each, type Infer, type Node, s, workflow } from "garboard";

const settings = s.object({
  greeting: s.string().describe("What to say."),
});

/** Runs for each node. It may run again after any interruption, so it changes only what differs. */
function greet(node: Node, { greeting }: Infer<typeof settings>) {
  const system = node.observe(["uname", "-s"]).text();
  node.file("out/greeting.txt").write(`${greeting} from ${system}\n`);
}

export default workflow({
  name: "my-module",
  version: "0.1.0",
  settings,
  permissions: { exec: ["all"] },
  actions: {
    apply: { summary: "Leave a greeting", stages: [each("greet", greet)] },
  },
});
