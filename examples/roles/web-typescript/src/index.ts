import { each, type Node, operations, ops, workflow } from "garboard";

function nginx(node: Node) {
  const root = operations.on(node, { sudo: true });
  const config = operations.on(root, { notify: "reload" });
  ops.packages(root, { names: "nginx" });
  ops.folder(root, { path: "/var/www/static", source: "roles/web/files/static", prune: true });
  const template = "roles/web/templates/site.conf.j2";
  for (const item of node.vars.sites as { name: string }[]) {
    const file = `sites-available/${item.name}`;
    ops.file(config, { path: `/etc/nginx/${file}`, template, vars: { item } });
    ops.link(config, { path: `/etc/nginx/sites-enabled/${item.name}`, target: `../${file}` });
  }
  ops.link(config, { path: "/etc/nginx/sites-enabled/default", absent: true });
  ops.service(root, { name: "nginx", state: "running", enabled: true });
  ops.service(root, { name: "nginx", state: "reloaded", handles: "reload" });
}

export default workflow({
  name: "web",
  version: "1.0.0",
  permissions: { exec: ["all"], sudo: ["all"], read: ["roles/web"] },
  actions: { apply: { stages: [each("nginx", nginx)] } },
});
