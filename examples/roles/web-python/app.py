from garboard import Call, Node, NoSettings, Workflow, ops

workflow = Workflow(
    "web",
    "1.0.0",
    NoSettings,
    permissions={"exec": ["all"], "sudo": ["all"], "read": ["roles/web"]},
)


@workflow.action("apply").each("nginx")
def nginx(node: Node, _: NoSettings) -> None:
    root = Call(node, sudo=True)
    config = Call(root, notify="reload")
    ops.packages(root, names="nginx")
    static = "roles/web/files/static"
    ops.folder(root, path="/var/www/static", source=static, prune=True)
    template = "roles/web/templates/site.conf.j2"
    for site in node.vars["sites"]:
        file = f"sites-available/{site['name']}"
        link = f"sites-enabled/{site['name']}"
        item = Call(config, vars={"item": site})
        ops.file(item, path=f"/etc/nginx/{file}", template=template)
        ops.link(config, path=f"/etc/nginx/{link}", target=f"../{file}")
    ops.link(config, path="/etc/nginx/sites-enabled/default", absent=True)
    ops.service(root, name="nginx", state="running", enabled=True)
    ops.service(root, name="nginx", state="reloaded", handles="reload")
