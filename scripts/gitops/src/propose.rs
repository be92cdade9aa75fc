//! Fills empty repositories, and proposes changes to the others as pull requests.

use garboard_sdk::prelude::*;
use similar::TextDiff;

use crate::{
    draft::Wanted,
    forgejo::Api,
    remote::{Changes, Remote, Snapshot},
    settings::{Repository, Settings},
    templates,
};

/// All that is to be done to one repository.
struct Work<'a> {
    repository: &'a Repository,
    exists: bool,
    /// The branch that the commit builds on, as it was read.
    parent: (String, Snapshot),
    changes: Changes,
    /// The branch that a pull request comes from, if one is needed.
    proposal: Option<String>,
    /// Its address, if it is open already.
    open: Option<String>,
}

/// The branch and the address of our open pull request. A fork's branch of the same name is not ours.
fn open_request(api: &Api, repository: &Repository, prefix: &str) -> Result<Option<(String, String)>> {
    let requests = api.list(&format!("{}/pulls", api.repository(&repository.name)), "state=open&")?;
    Ok(requests.iter().find_map(|request| {
        let (head, base) = (&request["head"], &request["base"]);
        let branch = head["ref"].as_str().filter(|branch| branch.starts_with(prefix))?;
        let is_ours = head["repo_id"] == base["repo_id"] && base["ref"] == repository.branch;
        is_ours.then_some((branch.into(), request["html_url"].as_str()?.into()))
    }))
}

fn survey<'a>(settings: &'a Settings, api: &Api, repository: &'a Repository) -> Result<Work<'a>> {
    let (wanted, remote) = (Wanted::new(settings, repository)?, Remote::new(settings, repository));
    let (name, branch, reads) = (&repository.name, &repository.branch, wanted.reads());
    let exists = api.has(&api.repository(name))?;
    let base = if exists { remote.read(branch, &reads)? } else { Snapshot::default() };
    ensure!(base.commit.is_some() || !base.has_content, "it has no branch {branch}; set its `branch`");
    let changes = wanted.changes(&base)?;
    for path in wanted.leftovers(&base) {
        report::warn(format!("{path} in {name} is in the clear; remove it, and change its secrets"));
    }
    let commit = base.commit.clone();
    let mut work =
        Work { repository, exists, parent: (branch.clone(), base), changes, proposal: None, open: None };
    let Some(commit) = commit else { return Ok(work) };

    let prefix = format!("garboard/{}/", settings.cluster_name()?);
    let (proposal, open) = open_request(api, repository, &prefix)?.unzip();
    if work.changes.is_empty() {
        open.inspect(|address| report::warn(format!("{address} is no longer needed; close it")));
        return Ok(work);
    }
    // Named after its base, a branch is found again after a kill, and never used again after a merge.
    let proposal = proposal.unwrap_or_else(|| format!("{prefix}{commit:.12}"));
    let proposed = remote.read(&proposal, &reads)?;
    if proposed.commit.is_some() {
        work.changes = wanted.changes(&proposed)?;
        work.parent = (proposal.clone(), proposed);
    }
    Ok(Work { proposal: Some(proposal), open, ..work })
}

fn show(work: &Work) {
    let (name, base) = (&work.repository.name, &work.parent.1);
    let rows = work.changes.iter().map(|(path, blob)| {
        let verb = if base.paths.contains(path) { "update" } else { "add" };
        [blob.as_ref().map_or("remove", |_| verb).to_owned(), path.clone()]
    });
    report::table(name, ["change", "file"], rows);
    for (path, blob) in work.changes.iter().filter(|_| run::is_plan()) {
        let texts = base.contents.get(path).zip(blob.as_ref());
        let texts = texts.map(|(old, new)| (str::from_utf8(old), str::from_utf8(&new.content)));
        if let Some((Ok(old), Ok(new))) = texts
            && !new.contains("ENC[")
        {
            report::note(format!("{name}: {path}\n{}", TextDiff::from_lines(old, new).unified_diff()));
        }
    }
}

/// Gives the address of the pull request to wait for.
fn carry_out(settings: &Settings, api: &Api, work: Work) -> Result<Option<String>> {
    let Work { repository, parent: (from, parent), .. } = &work;
    let title = format!("Update the files of the cluster {}", settings.cluster_name()?);
    if !work.exists {
        api.create(repository)?;
    }
    if !work.changes.is_empty() {
        show(&work);
        let parent = parent.commit.as_deref().map(|commit| (from.as_str(), commit));
        let branch = work.proposal.as_ref().unwrap_or(&repository.branch);
        Remote::new(settings, repository).commit(branch, parent, &title, &work.changes)?;
    }
    let (Some(head), None) = (&work.proposal, &work.open) else { return Ok(work.open) };
    let body = "Garboard waits for this. Merge it, then apply again.";
    let request = json!({ "head": head, "base": repository.branch, "title": title, "body": body });
    let response = api.send("POST", &format!("{}/pulls", api.repository(&repository.name)), &request)?;
    if response.is_withheld() {
        report::note(format!(
            "an apply will stop here, until a pull request to {} is merged",
            repository.name
        ));
        return Ok(None);
    }
    let opened: Json = response.json()?;
    Ok(Some(opened["html_url"].as_str().context("Forgejo gave the pull request no address")?.into()))
}

pub fn run(settings: &Settings) -> Result<()> {
    let api = Api::new(&settings.forgejo)?;
    let repositories: Vec<_> =
        settings.repositories.manifests.iter().chain([&settings.repositories.flux]).collect();
    if let Some(hook) =
        settings.webhook.iter().find(|hook| repositories.iter().all(|it| it.name != hook.repository))
    {
        let exists = api.has(&api.repository(&hook.repository))?;
        ensure!(exists, "Forgejo has no repository {} for the webhook; make it first", hook.repository);
    }
    repositories.iter().try_for_each(|repository| templates::fetch(settings, repository))?;
    // Both are surveyed before either is changed, so that a refusal leaves both as they were.
    let survey = |it| survey(settings, &api, it).with_context(|| format!("the repository {}", it.name));
    let works = repositories.into_iter().map(survey).collect::<Result<Vec<_>>>()?;
    let mut waiting = Vec::new();
    for work in works {
        waiting.extend(carry_out(settings, &api, work)?);
    }
    ensure!(waiting.is_empty(), Code::Waiting, "merge {} and then apply again", waiting.join(" and "));
    Ok(())
}
