//! `packages`: installed, at a version, held or removed.

mod manager;

use garboard_sdk::syntax::is_word;

pub use self::manager::Manager;
pub(super) use self::manager::apt_of;
use super::look::{self, refuse_unless_planning};
use crate::{facts::Facts, prelude::*};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-short" = "names"))]
pub struct Packages {
    /// Each is `NAME` or `NAME=VERSION`, and a version may end with `*`.
    pub names: OneOrMany<String>,
    /// Removes them.
    #[serde(default)]
    pub absent: bool,
    /// Keeps upgrades from changing them, or with `false` lets them again. Only with apt [as it is].
    pub hold: Option<bool>,
    /// Also installs what they recommend [as the node's package manager is set].
    pub install_recommends: Option<bool>,
    /// Lets a version be older than the installed one.
    #[serde(default)]
    pub allow_downgrade: bool,
    /// With `absent` and apt, removes their configuration files too.
    #[serde(default)]
    pub purge: bool,
    /// With `absent`, also removes the packages that need them, which is otherwise refused.
    #[serde(default)]
    pub remove_dependents: bool,
    /// The package manager [that of the node's distribution].
    pub manager: Option<Manager>,
    /// For each command of the package manager [30m].
    pub timeout: Option<TimeSpan>,
}

fn name_and_version(text: &str) -> (&str, Option<&str>) {
    text.split_once('=').map_or((text, None), |(name, version)| (name, Some(version)))
}

pub fn check(packages: &Packages) -> Result<()> {
    let refuse = |key: &str, why: String| Err(Error::in_settings(key, why));
    for (index, text) in packages.names.iter().enumerate() {
        let (name, version) = name_and_version(text);
        let is_version = |version: &str| is_word(version.strip_suffix('*').unwrap_or(version), "+-.:~_^");
        // apt takes a final `-` as an order to remove, and both take such endings as a file.
        let has_other_meaning = ["-", ".deb", ".rpm"].iter().any(|ending| name.ends_with(ending));
        if !is_word(name, "+-._:") || has_other_meaning || !version.is_none_or(is_version) {
            return refuse("/names", format!("{text:?} is not a package; write NAME or NAME=VERSION"));
        }
        if packages.absent && version.is_some() {
            return refuse("/names", format!("`absent` removes any version, so write only `{name}`"));
        }
        if packages.names[..index].iter().any(|other| other != text && name_and_version(other).0 == name) {
            return refuse("/names", format!("{name} is named twice, with different versions"));
        }
    }
    if packages.absent && packages.hold == Some(true) {
        return refuse("/hold", "a package that is absent can't be held".into());
    }
    let of_removal = [("/purge", packages.purge), ("/remove_dependents", packages.remove_dependents)];
    match of_removal.into_iter().find(|(_, is_set)| *is_set && !packages.absent) {
        Some((key, _)) => refuse(key, "it needs `absent: true`".into()),
        None => Ok(()),
    }
}

/// One of `names`, and what the node has of it.
struct Package<'a> {
    name: &'a str,
    version: Option<&'a str>,
    /// In dpkg's words, and empty if nothing is known.
    status: String,
    is_held: bool,
    /// Its version, if it is installed.
    installed: Option<String>,
    /// It is installed at the wanted version, or dnf has another that stands for it.
    is_as_wanted: bool,
}

fn survey<'a>(call: &Call, packages: &'a Packages) -> Result<(Manager, Vec<Package<'a>>)> {
    let wanted = || packages.names.iter().map(|text| name_and_version(text));
    let command = look::command(call, "look at the named packages", include_str!("look.sh"))?;
    let command = command.arg(packages.manager.map_or("", Manager::name));
    let facts = look::as_root(command.args(wanted().map(|(name, _)| name)))?;
    let manager = Manager::chosen(&facts)?;
    if !facts.has("usable") && !packages.absent {
        refuse_unless_planning(format!("the node has no {}", manager.name()))?;
    }
    Ok((manager, wanted().map(|(name, version)| Package::among(&facts, manager, name, version)).collect()))
}

impl<'a> Package<'a> {
    fn among(facts: &Facts, manager: Manager, name: &'a str, version: Option<&'a str>) -> Self {
        let is_as_wanted = version.is_none() && facts.lists("provided", name);
        let mut package =
            Self { name, version, status: String::new(), is_held: false, installed: None, is_as_wanted };
        let fits = |spelling: &str| {
            version.is_none_or(|it| {
                it.strip_suffix('*').map_or(spelling == it, |start| spelling.starts_with(start))
            })
        };
        // There is a line for each architecture, and for each version of a kernel.
        for line in facts.all(&format!("package {name}")) {
            let [status, want @ ("install" | "hold" | "deinstall" | "purge" | "unknown"), ref rest @ ..] =
                line.split(' ').collect::<Vec<_>>()[..]
            else {
                continue;
            };
            package.is_held |= want == "hold";
            if package.installed.is_none() {
                package.status = status.into();
            }
            if let ("installed", [installed]) = (status, rest) {
                package.is_as_wanted |= manager.spellings(installed).into_iter().any(fits);
                package.installed = Some(installed.to_string());
            }
        }
        package
    }

    fn is_gone(&self, purged: bool) -> bool {
        matches!(self.status.as_str(), "" | "not-installed") || self.status == "config-files" && !purged
    }

    fn difference(&self) -> String {
        match (self.name, &self.installed, self.version) {
            (name, Some(installed), Some(version)) => format!("{name} {installed} -> {version}"),
            (name, _, Some(version)) => format!("{name} {version}"),
            (name, ..) => name.into(),
        }
    }
}

fn names<'a>(packages: impl IntoIterator<Item = &'a Package<'a>>) -> Vec<&'a str> {
    packages.into_iter().map(|package| package.name).collect()
}

pub fn converge(call: &Call, packages: &Packages) -> Result<Changed> {
    if packages.names.is_empty() {
        return Ok(false.into());
    }
    let (manager, all) = survey(call, packages)?;
    ensure!(
        manager == Manager::Apt || packages.hold.is_none(),
        Code::Invalid,
        "dnf has no `hold`; name a version, or use its plugin versionlock"
    );
    let differs =
        |it: &&Package| if packages.absent { !it.is_gone(packages.purge) } else { !it.is_as_wanted };
    let changing: Vec<_> = all.iter().filter(differs).collect();
    if let Some(held) = changing.iter().find(|it| it.is_held && packages.hold.is_none()) {
        let how = if packages.absent { "`hold: false`" } else { "`hold: true` or `hold: false`" };
        refuse_unless_planning(format!("{} is held; to change it all the same, add {how}", held.name))?;
    }
    let label = if packages.absent {
        describe_removal(call, packages, manager, &changing)?
    } else {
        describe_install(call, packages, manager, &changing)?
    };

    let apt = apt_of(call)?;
    let is_freed = |it: &&Package| it.is_held && packages.hold.is_some_and(|hold| !hold || differs(it));
    let freed = names(all.iter().filter(is_freed));
    apt.unhold(&freed)?;
    let made = match (changing.is_empty(), packages.absent) {
        (true, _) => Ok(()),
        (false, true) => manager.remove(call, packages, &names(changing.iter().copied()), &label).map(drop),
        (false, false) => manager
            .install(call, packages, &changing, &label)
            .and_then(|output| if output.is_withheld() { Ok(()) } else { confirm_installed(call, packages) }),
    };
    // After a failure, only those that were held before.
    let needs_hold =
        |it: &&Package| packages.hold == Some(true) && (is_freed(it) || !it.is_held && made.is_ok());
    let to_hold = names(all.iter().filter(needs_hold));
    let held = apt.hold(&to_hold);
    made.and(held)?;
    Ok((!changing.is_empty() || !freed.is_empty() || !to_hold.is_empty()).into())
}

/// Refuses a downgrade that was not asked for.
fn describe_install(
    call: &Call,
    packages: &Packages,
    manager: Manager,
    changing: &[&Package],
) -> Result<String> {
    for package in changing.iter().filter(|_| !packages.allow_downgrade) {
        if let (Some(version), Some(installed)) = (package.version, &package.installed) {
            ensure!(
                !manager.is_older(call, version, installed)?,
                "{} is a downgrade; if that is meant, add `allow_downgrade: true`",
                package.difference()
            );
        }
    }
    Ok(format!("install {}", changing.iter().map(|it| it.difference()).collect::<Vec<_>>().join(", ")))
}

/// Refuses to take other packages along, unless that was asked for.
fn describe_removal(
    call: &Call,
    packages: &Packages,
    manager: Manager,
    changing: &[&Package],
) -> Result<String> {
    let going = names(changing.iter().copied());
    let others = match (!going.is_empty()).then(|| manager.dependents(call, &going)).transpose() {
        Err(error) if error.code == Code::Exited => {
            let why = format!("{} can't be removed, as when a held package needs it", going.join(", "));
            refuse_unless_planning(why).map_err(|refusal| error.context(refusal))?;
            Vec::new()
        }
        found => found?.unwrap_or_default(),
    };
    let (going, others) = (going.join(", "), others.join(", "));
    if others.is_empty() {
        return Ok(format!("remove {going}"));
    }
    if !packages.remove_dependents {
        refuse_unless_planning(format!(
            "removing {going} would take {others} along; name those too, or add `remove_dependents: true`"
        ))?;
    }
    Ok(format!("remove {going}, and so {others}"))
}

fn confirm_installed(call: &Call, packages: &Packages) -> Result<()> {
    let (manager, all) = survey(call, packages)?;
    let missing = names(all.iter().filter(|package| !package.is_as_wanted)).join(", ");
    ensure!(
        missing.is_empty(),
        "{} installed something else for {missing}; name the real package, not a virtual one",
        manager.name()
    );
    Ok(())
}
