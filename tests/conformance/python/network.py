from dataclasses import replace

from garboard import File, Node, http, inventory, kubectl

from common import Settings, code, found, say


def config_map(name: str, colour: str) -> str:
    metadata = f"{{ name: {name}, labels: {{ of: {name} }} }}"
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata: {metadata}\ndata: {{ colour: {colour} }}"


def names(objects: kubectl.Objects) -> list[str]:
    return [item["metadata"]["name"] for item in objects.items()]


def cluster(node: Node, settings: Settings) -> None:
    namespace, kubeconfig = settings.namespace, File.local("local/kubeconfig")
    kubectl.publish_connection(found(kubeconfig.read_secret()), server=settings.open)
    say("connection.from-value connection.server connection.publish", code(lambda: kubectl.server_info("/livez")))
    kubectl.publish_connection(found(kubeconfig.read_secret()), via=inventory.first("closed"))
    say("connection.via", code(lambda: kubectl.server_info("/livez")))
    kubectl.publish_connection(kubeconfig)
    say("connection.from-file server-info", kubectl.server_info("/livez"))

    kubectl.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
    applied = [kubectl.apply(config_map(name, "red"), namespace=namespace) for name in "aab"]
    say("manifests manifests.namespace manifests.apply", *applied)
    say(
        "manifests.add manifests.add-local manifests.ignore-field",
        kubectl.apply_files("local/manifests", namespace=namespace, ignore_fields=["/data/colour"]),
        code(lambda: kubectl.apply_files(("bad.yaml", "["))),
    )
    echo = ["echo", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"]
    printed = ("echo", node.command(echo, changes=False))
    kubectl.preview(printed, before=[printed], namespace=namespace)
    say(
        "manifests.add-output manifests.identities manifests.preview manifests.apply-as",
        kubectl.identities(printed, namespace=namespace)[0]["name"],
        kubectl.apply_as("none")["count"],
    )

    maps = kubectl.Objects("v1", "ConfigMap", namespace=namespace)
    a, blue = replace(maps, name="a"), {"data": {"colour": "blue"}}
    addition = [{"op": "add", "path": "/data/size", "value": "2"}]
    say("objects.patch", a.patch(blue), a.patch(blue, style="strategic"), a.patch(addition, style="json"))
    say("objects objects.namespace objects.name objects.get", found(a.get())["data"]["colour"])
    say("objects.items objects.label-selector", *names(replace(maps, labels="of=b")))
    say("objects.field-selector", *names(replace(maps, fields="metadata.name=a")))
    say("objects.items", code(kubectl.Objects("v1", "Nonsense").items))
    say("objects.subresource", replace(a, subresource="status").get() is None)
    say("objects.wait", code(lambda: a.wait("deleted", timeout=0.2)))
    say("objects.delete", a.delete(), a.delete(), a.get() is None)

    secret = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "s", "namespace": namespace},
        "stringData": {"token": settings.token},
    }
    say("create", kubectl.create(secret)["kind"], code(lambda: kubectl.create(secret)))
    pod = kubectl.Pod(namespace, "absent", container="main")
    say("pod pod.evict", pod.evict())
    say("pod.container pod.logs", code(lambda: pod.logs(5)))
    say("pod.command", code(lambda: pod.observe(["true"])))


def requests(settings: Settings) -> None:
    echo, moved, token = (f"{settings.site}/{path}" for path in ("echo", "moved", "token"))
    response = http.change("PUT", echo, headers={"X-Token": settings.token}, body="é")
    length = response.header("X-Token-Length")
    say("request request.header request.body request.send", response.status, response.text, length)
    say("request.follow-redirects", http.get(moved).status, http.get(moved, follow_redirects=True).status)
    say("request.timeout", code(lambda: http.get(f"{settings.site}/never", timeout=0.2)))
    say("request.discard-body", len(http.get(token, capture="none").body))
    say("request.capture-secret", http.get(token, capture="secret").secret.equals(settings.token))
    say("request.start exchange.wait", http.start("GET", f"{settings.site}/absent", changes=False).wait().status)
    say("request.via", code(lambda: http.get(echo, via=inventory.first("closed"))))
    say("request.via-pod", code(lambda: http.get(echo, via_pod=(settings.namespace, "absent"))))

    refusal = code(lambda: http.get(settings.open))
    say("request.insecure", refusal, http.get(settings.open, insecure=True).certificate[0])
    ca, certificate, key = (found(File.local(f"local/{it}").read()) for it in ("ca.pem", "client.pem", "client.key"))
    response = http.get(settings.mutual, trust=ca, client_certificate=(certificate, key))
    say("request.trust request.client-certificate", response.status)
