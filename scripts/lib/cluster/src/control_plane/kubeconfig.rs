//! The group `kubeconfig`: an administrator's credentials, here and for users on the control planes.
//!
//! The host does the merging, so neither our key nor those in an existing file are ever text here.

use crate::{git_ignore, prelude::*};

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Kubeconfig {
    /// Whether one is written on this machine.
    local: bool,
    /// That file. Its other contexts stay.
    path: String,
    /// The API's address in it: a URL, `HOST` or `HOST:PORT` [the cluster's endpoint].
    server: Option<String>,
    /// The name to expect in the API's certificate, if `server` is not among them; `kubernetes` always is.
    tls_server_name: Option<String>,
    /// The name of the context and of its cluster [the cluster's name].
    context: Option<String>,
    /// Whether it also becomes the current context of a file that exists already.
    make_current: bool,
    /// Accounts on the control planes, such as `root`, that get it in ~/.kube/config.
    users: Vec<String>,
}

impl Default for Kubeconfig {
    fn default() -> Self {
        Self {
            local: true,
            path: "kubeconfig".into(),
            server: None,
            tls_server_name: None,
            context: None,
            make_current: false,
            users: Vec::new(),
        }
    }
}

pub fn check(own: &Kubeconfig, problems: &mut Problems) {
    let is_bad = |server: &&String| {
        let rest = server.strip_prefix("https://").unwrap_or(server);
        rest.is_empty() || rest.contains("://") || rest.contains(char::is_whitespace)
    };
    if let Some(server) = own.server.as_ref().filter(is_bad) {
        let text =
            format!("the kubeconfig's server `{server}` is none of https://HOST:PORT, HOST:PORT and HOST");
        problems.add("/kubeconfig/server", text);
    }
}

pub fn local(
    own: &Kubeconfig,
    cluster_name: &str,
    access: &Access,
    network: impl Fn() -> Result<LiveNetwork>,
) -> Result<()> {
    if !own.local {
        return Ok(());
    }
    let admin = read_admin_conf(&(access.control_plane)()?, access)?;
    let LiveNetwork { host, port, .. } = network()?;
    let server = match &own.server {
        Some(server) if server.starts_with("https://") => server.clone(),
        // It has a port of its own.
        Some(server) if address::host_of(server) != server.trim_matches(['[', ']']) => {
            format!("https://{server}")
        }
        server => address::url(server.as_ref().unwrap_or(&host).trim_matches(['[', ']']), port),
    };
    let cluster = json!({ "server": server, "tls-server-name": own.tls_server_name });
    git_ignore::keep_out(&own.path)?;
    merge_into(File::local(&own.path), own, cluster_name, &admin, cluster)
}

pub fn for_users(node: &Node, own: &Kubeconfig, cluster_name: &str, access: &Access) -> Result<()> {
    let users = &own.users;
    if users.is_empty() || !node.is_control_plane() {
        return Ok(());
    }
    let admin = read_admin_conf(node, access)?;
    // The node's own way to the API, which may be loopback.
    let cluster = json!({ "server": admin.pointer("/clusters/0/cluster/server")? });
    let script = sh!("account.sh");
    let accounts =
        run_all(users.iter().map(|user| node.observe_sh(script).arg(user).label("look up an account")));
    for (user, account) in users.iter().zip(accounts) {
        let account = account?.stdout_text()?;
        let Some((group, home)) = account.split_once('\n').filter(|(_, home)| home.starts_with('/')) else {
            bail!("{} has no account `{user}` with a home; see `kubeconfig.users`", node.name)
        };
        let owned = |path: &str| node.file(format!("{home}/{path}")).sudo().owner(user).group(group);
        owned(".kube").make_directory()?;
        merge_into(owned(".kube/config"), own, cluster_name, &admin, cluster.clone())?;
    }
    Ok(())
}

fn read_admin_conf(node: &Node, access: &Access) -> Result<Secret> {
    let missing = format!("{} gets its {} when it becomes a control plane", node.name, access.kubeconfig);
    node.file(access.kubeconfig).sudo().read_secret()?.ok_or_else(|| run::not_yet().with(missing))
}

fn merge_into(
    file: File,
    own: &Kubeconfig,
    cluster_name: &str,
    admin: &Secret,
    mut cluster: Json,
) -> Result<()> {
    let name = own.context.as_deref().unwrap_or(cluster_name);
    // Every cluster gives its administrator the same name, so that name can't be shared.
    let user = format!("admin@{name}");
    let part = |pointer: &str| admin.pointer(pointer).context("read the administrator's kubeconfig");
    cluster["certificate-authority-data"] = json!(part("/clusters/0/cluster/certificate-authority-data")?);
    // kubectl refuses an entry that has these beside the inline ones.
    cluster["certificate-authority"] = Json::Null;
    cluster["insecure-skip-tls-verify"] = Json::Null;
    let credentials = json!({
        "client-certificate": null,
        "client-key": null,
        "client-certificate-data": part("/users/0/user/client-certificate-data")?,
        "client-key-data": part("/users/0/user/client-key-data")?,
    });
    let mut patch = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{ "name": name, "cluster": cluster }],
        "contexts": [{ "name": name, "context": { "cluster": name, "user": user } }],
        "users": [{ "name": user, "user": credentials }],
    });

    let existing = file.read_secret()?.map(Value::from);
    if existing.is_none() || own.make_current {
        patch["current-context"] = name.into();
    }
    let merged = existing.unwrap_or_default().merged(&patch);
    let merged = merged.with_context(|| format!("add the cluster to the kubeconfig {}", file.path()))?;
    file.mode(0o600).write(merged).map(drop)
}
