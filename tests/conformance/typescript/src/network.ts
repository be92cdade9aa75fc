import { http, inventory, kubectl, localFile, type Node, secrets } from "garboard";
import { code, found, type Settings, say } from "./shared";

export function cluster(node: Node, { namespace, open, token }: Settings) {
  const kubeconfig = localFile("local/kubeconfig");
  const live = () => kubectl.serverInfo("/livez");
  kubectl.publishConnection(found(kubeconfig.readSecret()), { server: open });
  say("connection.from-value connection.server connection.publish", code(live));
  kubectl.publishConnection(found(kubeconfig.readSecret()), { via: inventory.first("closed") });
  say("connection.via", code(live));
  kubectl.publishConnection(kubeconfig);
  say("connection.from-file server-info", live());

  kubectl.apply([{ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } }]);
  const applyMap = (name: string) => {
    const metadata = `{ name: ${name}, labels: { of: ${name} } }`;
    const yaml = `apiVersion: v1\nkind: ConfigMap\nmetadata: ${metadata}\ndata: { colour: red }`;
    return kubectl.apply(yaml, { namespace });
  };
  say("manifests manifests.namespace manifests.apply", applyMap("a"), applyMap("a"), applyMap("b"));
  say(
    "manifests.add manifests.add-local manifests.ignore-field",
    kubectl.applyFiles(["local/manifests"], { namespace, ignoreFields: ["/data/colour"] }),
    code(() => kubectl.applyFiles([{ name: "bad.yaml", text: "[" }])),
  );
  const printed = [
    {
      name: "echo",
      output: node.observe(["echo", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"]),
    },
  ];
  kubectl.preview(printed, printed, { namespace });
  say(
    "manifests.add-output manifests.identities manifests.preview manifests.apply-as",
    kubectl.identities(printed, { namespace })[0]?.name,
    kubectl.applyAs("none", []).count,
  );

  type ConfigMap = kubectl.KubeObject & { data: Record<string, string> };
  const maps = (selection: kubectl.Selection) =>
    kubectl.objects<ConfigMap>("v1", "ConfigMap", { namespace, ...selection });
  const a = maps({ name: "a" });
  say(
    "objects.patch",
    a.patch({ data: { colour: "blue" } }),
    a.patch({ data: { colour: "blue" } }, { style: "strategic" }),
    a.patch([{ op: "add", path: "/data/size", value: "2" }], { style: "json" }),
  );
  say("objects objects.namespace objects.name objects.get", a.get()?.data.colour);
  const names = (items: ConfigMap[]) => items.map((item) => item.metadata.name);
  say("objects.items objects.label-selector", ...names(maps({ labels: "of=b" }).items()));
  say("objects.field-selector", ...names(maps({ fields: "metadata.name=a" }).items()));
  say(
    "objects.items",
    code(() => kubectl.objects("v1", "Nonsense").items()),
  );
  say("objects.subresource", maps({ name: "a", subresource: "status" }).get() === undefined);
  say(
    "objects.wait",
    code(() => a.wait("deleted", { timeout: 200 })),
  );
  say("objects.delete", a.delete(), a.delete(), a.get() === undefined);

  const secret = {
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: "s", namespace },
    stringData: { token },
  };
  say(
    "create",
    kubectl.create(secret).kind,
    code(() => kubectl.create(secret)),
  );
  const pod = kubectl.pod(namespace, "absent", { container: "main" });
  say("pod pod.evict", pod.evict());
  say(
    "pod.container pod.logs",
    code(() => pod.logs(5)),
  );
  say(
    "pod.command",
    code(() => pod.observe(["true"]).run()),
  );
}

export function requests({ site, open, mutual, namespace, token }: Settings) {
  const get = (path: string, options?: http.RequestOptions) => http.get(site + path, options).send();
  const response = http.change("PUT", `${site}/echo`, { headers: { "X-Token": token }, body: "é" }).send();
  const length = response.header("X-Token-Length");
  say("request request.header request.body request.send", response.status, response.text(), length);
  say("request.follow-redirects", get("/moved").status, get("/moved", { followRedirects: true }).status);
  say(
    "request.timeout",
    code(() => get("/never", { timeout: 200 })),
  );
  say("request.discard-body", get("/token", { discardBody: true }).bytes().length);
  say("request.capture-secret", secrets.equal(get("/token", { captureSecret: true }).secret(), token));
  say("request.start exchange.wait", http.get(`${site}/absent`).start().wait().status);
  say(
    "request.via",
    code(() => get("/echo", { via: inventory.first("closed") })),
  );
  say(
    "request.via-pod",
    code(() => get("/echo", { viaPod: { namespace, name: "absent" } })),
  );

  const refused = code(() => http.get(open).send());
  say("request.insecure", refused, http.get(open, { insecure: true }).send().certificate[0]);
  const read = (name: string) => found(localFile(`local/${name}`).read());
  const clientCertificate = { certificate: read("client.pem"), key: read("client.key") };
  const request = http.get(mutual, { trust: read("ca.pem"), clientCertificate });
  say("request.trust request.client-certificate", request.send().status);
}
