//! The operations of builtin:steps. Made by `garboard inspect --wrappers`: do not edit.

#![allow(clippy::should_implement_trait, clippy::too_many_arguments, clippy::wrong_self_convention)]
#![allow(dead_code, rustdoc::all)]
#![cfg_attr(rustfmt, rustfmt::skip)]

use crate as sdk;

/// Sets a file's content, mode and owner.
///
/// `path`: A relative path starts in the login user's home.
pub fn file(path: impl Into<String>) -> FileArguments {
    FileArguments(sdk::wrappers::Arguments::default()
        .with("path", path.into()))
}

/// What [`file()`] makes.
#[derive(Debug, Clone, serde::Serialize)]
#[must_use]
pub struct FileArguments(sdk::wrappers::Arguments);

impl FileArguments {
    /// Removes the file.
    pub fn absent(self, value: bool) -> Self {
        Self(self.0.with("absent", value))
    }

    /// Text, or a secret.
    pub fn content(self, value: impl Into<sdk::Value>) -> Self {
        Self(self.0.with("content", value.into()))
    }

    /// A group's name [as it is].
    pub fn group(self, value: impl Into<String>) -> Self {
        Self(self.0.with("group", value.into()))
    }

    /// Makes the file private, whatever its mode. It outranks `show_diff`.
    pub fn hide_diff(self, value: bool) -> Self {
        Self(self.0.with("hide_diff", value))
    }

    /// In quotes, such as "0644" [as it is, or 0644; closed to others for a secret or a private source].
    /// Written like "0644".
    pub fn mode(self, value: impl Into<String>) -> Self {
        Self(self.0.with("mode", value.into()))
    }

    /// A user's name [as it is].
    pub fn owner(self, value: impl Into<String>) -> Self {
        Self(self.0.with("owner", value.into()))
    }

    /// Shows the content in plans, and keeps it in recordings, although the file is private.
    pub fn show_diff(self, value: bool) -> Self {
        Self(self.0.with("show_diff", value))
    }

    /// A local file to upload.
    pub fn source(self, value: impl Into<String>) -> Self {
        Self(self.0.with("source", value.into()))
    }

    /// A local Jinja template to render.
    pub fn template(self, value: impl Into<String>) -> Self {
        Self(self.0.with("template", value.into()))
    }

    /// Shell that must accept new content before it is written. `%s` is a file that holds it.
    pub fn validate(self, value: impl Into<String>) -> Self {
        Self(self.0.with("validate", value.into()))
    }

    /// Runs the operation.
    pub fn run(&self, call: &sdk::operations::Call) -> sdk::Result<FileResult> {
        call.run("builtin:steps/file", self).map(FileResult)
    }
}

/// What [`file()`] gives.
#[derive(Debug, Clone)]
pub struct FileResult(pub sdk::Json);

impl FileResult {
    /// Whether anything differed.
    pub fn changed(&self) -> bool {
        self.0["changed"] == true
    }
}

/// Makes a folder, or copies a local one.
///
/// `path`: A relative path starts in the login user's home. Missing folders above it are made.
pub fn folder(path: impl Into<String>) -> FolderArguments {
    FolderArguments(sdk::wrappers::Arguments::default()
        .with("path", path.into()))
}

/// What [`folder()`] makes.
#[derive(Debug, Clone, serde::Serialize)]
#[must_use]
pub struct FolderArguments(sdk::wrappers::Arguments);

impl FolderArguments {
    /// Removes the folder, which must be empty unless `recursive`.
    pub fn absent(self, value: bool) -> Self {
        Self(self.0.with("absent", value))
    }

    /// Of the copied files [as it is, or 0644; executable if its source is; closed to others for a private
    /// source]. Written like "0644".
    pub fn file_mode(self, value: impl Into<String>) -> Self {
        Self(self.0.with("file_mode", value.into()))
    }

    /// A group's name, likewise [as it is].
    pub fn group(self, value: impl Into<String>) -> Self {
        Self(self.0.with("group", value.into()))
    }

    /// Of the folder, and of those copied into it. In quotes, such as "0755" [as it is, or 0755]. Written
    /// like "0644".
    pub fn mode(self, value: impl Into<String>) -> Self {
        Self(self.0.with("mode", value.into()))
    }

    /// A user's name, for the folder and all that is copied [as it is].
    pub fn owner(self, value: impl Into<String>) -> Self {
        Self(self.0.with("owner", value.into()))
    }

    /// Removes what `source` doesn't have.
    pub fn prune(self, value: bool) -> Self {
        Self(self.0.with("prune", value))
    }

    /// Lets `absent` remove the folder's content too.
    pub fn recursive(self, value: bool) -> Self {
        Self(self.0.with("recursive", value))
    }

    /// A local folder, whose content is copied into it.
    pub fn source(self, value: impl Into<String>) -> Self {
        Self(self.0.with("source", value.into()))
    }

    /// Runs the operation.
    pub fn run(&self, call: &sdk::operations::Call) -> sdk::Result<FolderResult> {
        call.run("builtin:steps/folder", self).map(FolderResult)
    }
}

/// What [`folder()`] gives.
#[derive(Debug, Clone)]
pub struct FolderResult(pub sdk::Json);

impl FolderResult {
    /// Whether anything differed.
    pub fn changed(&self) -> bool {
        self.0["changed"] == true
    }
}

/// Makes a symlink.
///
/// `path`: The symlink. A relative path starts in the login user's home.
pub fn link(path: impl Into<String>) -> LinkArguments {
    LinkArguments(sdk::wrappers::Arguments::default()
        .with("path", path.into()))
}

/// What [`link()`] makes.
#[derive(Debug, Clone, serde::Serialize)]
#[must_use]
pub struct LinkArguments(sdk::wrappers::Arguments);

impl LinkArguments {
    /// Removes the symlink.
    pub fn absent(self, value: bool) -> Self {
        Self(self.0.with("absent", value))
    }

    /// Replaces a regular file that stands at the path.
    pub fn force(self, value: bool) -> Self {
        Self(self.0.with("force", value))
    }

    /// What it points to, which need not exist. A relative target starts in the symlink's folder.
    pub fn target(self, value: impl Into<String>) -> Self {
        Self(self.0.with("target", value.into()))
    }

    /// Runs the operation.
    pub fn run(&self, call: &sdk::operations::Call) -> sdk::Result<LinkResult> {
        call.run("builtin:steps/link", self).map(LinkResult)
    }
}

/// What [`link()`] gives.
#[derive(Debug, Clone)]
pub struct LinkResult(pub sdk::Json);

impl LinkResult {
    /// Whether anything differed.
    pub fn changed(&self) -> bool {
        self.0["changed"] == true
    }
}

/// Sets or removes one line of a file.
///
/// `path`: A relative path starts in the login user's home.
pub fn line(path: impl Into<String>) -> LineArguments {
    LineArguments(sdk::wrappers::Arguments::default()
        .with("path", path.into()))
}

/// What [`line()`] makes.
#[derive(Debug, Clone, serde::Serialize)]
#[must_use]
pub struct LineArguments(sdk::wrappers::Arguments);

impl LineArguments {
    /// Removes every line that matches, or without `match` that is `text`.
    pub fn absent(self, value: bool) -> Self {
        Self(self.0.with("absent", value))
    }

    /// A regular expression. A new line goes after the last one that matches [the end].
    pub fn after(self, value: impl Into<String>) -> Self {
        Self(self.0.with("after", value.into()))
    }

    /// A regular expression. A new line goes before the last one that matches; `BOF` is the file's start.
    pub fn before(self, value: impl Into<String>) -> Self {
        Self(self.0.with("before", value.into()))
    }

    /// Makes the file if it is missing.
    pub fn create(self, value: bool) -> Self {
        Self(self.0.with("create", value))
    }

    /// A group's name [as it is].
    pub fn group(self, value: impl Into<String>) -> Self {
        Self(self.0.with("group", value.into()))
    }

    /// Makes the file private, whatever its mode. It outranks `show_diff`.
    pub fn hide_diff(self, value: bool) -> Self {
        Self(self.0.with("hide_diff", value))
    }

    /// A regular expression. `text` replaces the last line that matches, or each one if `text` itself
    /// doesn't.
    pub fn match_(self, value: impl Into<String>) -> Self {
        Self(self.0.with("match", value.into()))
    }

    /// In quotes, such as "0644" [as it is, or 0644]. Written like "0644".
    pub fn mode(self, value: impl Into<String>) -> Self {
        Self(self.0.with("mode", value.into()))
    }

    /// A user's name [as it is].
    pub fn owner(self, value: impl Into<String>) -> Self {
        Self(self.0.with("owner", value.into()))
    }

    /// Shows the edit in plans, although the file is private.
    pub fn show_diff(self, value: bool) -> Self {
        Self(self.0.with("show_diff", value))
    }

    /// The whole line, without its ending.
    pub fn text(self, value: impl Into<sdk::Value>) -> Self {
        Self(self.0.with("text", value.into()))
    }

    /// Shell that must accept the edited file before it is written. `%s` is a file that holds it.
    pub fn validate(self, value: impl Into<String>) -> Self {
        Self(self.0.with("validate", value.into()))
    }

    /// Runs the operation.
    pub fn run(&self, call: &sdk::operations::Call) -> sdk::Result<LineResult> {
        call.run("builtin:steps/line", self).map(LineResult)
    }
}

/// What [`line()`] gives.
#[derive(Debug, Clone)]
pub struct LineResult(pub sdk::Json);

impl LineResult {
    /// Whether anything differed.
    pub fn changed(&self) -> bool {
        self.0["changed"] == true
    }
}

/// Keeps lines between two markers in a file.
///
/// `path`: A relative path starts in the login user's home.
pub fn block(path: impl Into<String>) -> BlockArguments {
    BlockArguments(sdk::wrappers::Arguments::default()
        .with("path", path.into()))
}

/// What [`block()`] makes.
#[derive(Debug, Clone, serde::Serialize)]
#[must_use]
pub struct BlockArguments(sdk::wrappers::Arguments);

impl BlockArguments {
    /// Removes the block and its markers.
    pub fn absent(self, value: bool) -> Self {
        Self(self.0.with("absent", value))
    }

    /// A regular expression. A new block goes after the last line that matches [the end].
    pub fn after(self, value: impl Into<String>) -> Self {
        Self(self.0.with("after", value.into()))
    }

    /// A regular expression. A new block goes before the last line that matches; `BOF` is the file's start.
    pub fn before(self, value: impl Into<String>) -> Self {
        Self(self.0.with("before", value.into()))
    }

    /// Makes the file if it is missing.
    pub fn create(self, value: bool) -> Self {
        Self(self.0.with("create", value))
    }

    /// A group's name [as it is].
    pub fn group(self, value: impl Into<String>) -> Self {
        Self(self.0.with("group", value.into()))
    }

    /// Makes the file private, whatever its mode. It outranks `show_diff`.
    pub fn hide_diff(self, value: bool) -> Self {
        Self(self.0.with("hide_diff", value))
    }

    /// The lines around it, where `{mark}` is BEGIN or END [# {mark} GARBOARD MANAGED BLOCK].
    pub fn marker(self, value: impl Into<String>) -> Self {
        Self(self.0.with("marker", value.into()))
    }

    /// In quotes, such as "0644" [as it is, or 0644]. Written like "0644".
    pub fn mode(self, value: impl Into<String>) -> Self {
        Self(self.0.with("mode", value.into()))
    }

    /// A user's name [as it is].
    pub fn owner(self, value: impl Into<String>) -> Self {
        Self(self.0.with("owner", value.into()))
    }

    /// Shows the edit in plans, although the file is private.
    pub fn show_diff(self, value: bool) -> Self {
        Self(self.0.with("show_diff", value))
    }

    /// The lines between the markers.
    pub fn text(self, value: impl Into<sdk::Value>) -> Self {
        Self(self.0.with("text", value.into()))
    }

    /// Shell that must accept the edited file before it is written. `%s` is a file that holds it.
    pub fn validate(self, value: impl Into<String>) -> Self {
        Self(self.0.with("validate", value.into()))
    }

    /// Runs the operation.
    pub fn run(&self, call: &sdk::operations::Call) -> sdk::Result<BlockResult> {
        call.run("builtin:steps/block", self).map(BlockResult)
    }
}

/// What [`block()`] gives.
#[derive(Debug, Clone)]
pub struct BlockResult(pub sdk::Json);

impl BlockResult {
    /// Whether anything differed.
    pub fn changed(&self) -> bool {
        self.0["changed"] == true
    }
}

/// Fetches a file with a known digest.
///
/// `url`: An http or https URL, which may be a secret.
///
/// `sha256`: The content's SHA-256, in hex.
///
/// `path`: The file. A relative path starts in the login user's home.
pub fn download(url: impl Into<sdk::Value>, sha256: impl Into<String>, path: impl Into<String>) -> DownloadArguments {
    DownloadArguments(sdk::wrappers::Arguments::default()
        .with("url", url.into())
        .with("sha256", sha256.into())
        .with("path", path.into()))
}

/// What [`download()`] makes.
#[derive(Debug, Clone, serde::Serialize)]
#[must_use]
pub struct DownloadArguments(sdk::wrappers::Arguments);

impl DownloadArguments {
    /// A group's name [as it is].
    pub fn group(self, value: impl Into<String>) -> Self {
        Self(self.0.with("group", value.into()))
    }

    /// In quotes, such as "0755" [as it is, or 0644]. Written like "0644".
    pub fn mode(self, value: impl Into<String>) -> Self {
        Self(self.0.with("mode", value.into()))
    }

    /// A user's name [as it is].
    pub fn owner(self, value: impl Into<String>) -> Self {
        Self(self.0.with("owner", value.into()))
    }

    /// Runs the operation.
    pub fn run(&self, call: &sdk::operations::Call) -> sdk::Result<DownloadResult> {
        call.run("builtin:steps/download", self).map(DownloadResult)
    }
}

/// What [`download()`] gives.
#[derive(Debug, Clone)]
pub struct DownloadResult(pub sdk::Json);

impl DownloadResult {
    /// Whether anything differed.
    pub fn changed(&self) -> bool {
        self.0["changed"] == true
    }
}

/// Unpacks a tar or zip archive.
///
/// `path`: The folder. A relative path starts in the login user's home.
pub fn unpack(path: impl Into<String>) -> UnpackArguments {
    UnpackArguments(sdk::wrappers::Arguments::default()
        .with("path", path.into()))
}

/// What [`unpack()`] makes.
#[derive(Debug, Clone, serde::Serialize)]
#[must_use]
pub struct UnpackArguments(sdk::wrappers::Arguments);

impl UnpackArguments {
    /// A group's name, likewise [that user's].
    pub fn group(self, value: impl Into<String>) -> Self {
        Self(self.0.with("group", value.into()))
    }

    /// A user's name, for all that is unpacked [the user who unpacks].
    pub fn owner(self, value: impl Into<String>) -> Self {
        Self(self.0.with("owner", value.into()))
    }

    /// The archive's SHA-256, in hex. A `url` needs it.
    pub fn sha256(self, value: impl Into<String>) -> Self {
        Self(self.0.with("sha256", value.into()))
    }

    /// A local archive to upload.
    pub fn source(self, value: impl Into<String>) -> Self {
        Self(self.0.with("source", value.into()))
    }

    /// How many leading folders to drop from each name [0]. The default is 0.
    pub fn strip_components(self, value: i64) -> Self {
        Self(self.0.with("strip_components", value))
    }

    /// An http or https URL for the node to fetch, which may be a secret.
    pub fn url(self, value: impl Into<sdk::Value>) -> Self {
        Self(self.0.with("url", value.into()))
    }

    /// Runs the operation.
    pub fn run(&self, call: &sdk::operations::Call) -> sdk::Result<UnpackResult> {
        call.run("builtin:steps/unpack", self).map(UnpackResult)
    }
}

/// What [`unpack()`] gives.
#[derive(Debug, Clone)]
pub struct UnpackResult(pub sdk::Json);

impl UnpackResult {
    /// Whether anything differed.
    pub fn changed(&self) -> bool {
        self.0["changed"] == true
    }
}

/// The words that an argument takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub enum PackagesManager {
    /// `apt`.
    #[serde(rename = "apt")]
    Apt,
    /// `dnf`.
    #[serde(rename = "dnf")]
    Dnf,
}

/// Installs, holds or removes packages, by apt or dnf.
///
/// `names`: Each is `NAME` or `NAME=VERSION`, and a version may end with `*`.
pub fn packages(names: impl IntoIterator<Item = impl Into<String>>) -> PackagesArguments {
    PackagesArguments(sdk::wrappers::Arguments::default()
        .with("names", names.into_iter().map(|it| it.into()).collect::<Vec<_>>()))
}

/// What [`packages()`] makes.
#[derive(Debug, Clone, serde::Serialize)]
#[must_use]
pub struct PackagesArguments(sdk::wrappers::Arguments);

impl PackagesArguments {
    /// Removes them.
    pub fn absent(self, value: bool) -> Self {
        Self(self.0.with("absent", value))
    }

    /// Lets a version be older than the installed one.
    pub fn allow_downgrade(self, value: bool) -> Self {
        Self(self.0.with("allow_downgrade", value))
    }

    /// Keeps upgrades from changing them, or with `false` lets them again. Only with apt [as it is].
    pub fn hold(self, value: bool) -> Self {
        Self(self.0.with("hold", value))
    }

    /// Also installs what they recommend [as the node's package manager is set].
    pub fn install_recommends(self, value: bool) -> Self {
        Self(self.0.with("install_recommends", value))
    }

    /// The package manager [that of the node's distribution].
    pub fn manager(self, value: PackagesManager) -> Self {
        Self(self.0.with("manager", value))
    }

    /// With `absent` and apt, removes their configuration files too.
    pub fn purge(self, value: bool) -> Self {
        Self(self.0.with("purge", value))
    }

    /// With `absent`, also removes the packages that need them, which is otherwise refused.
    pub fn remove_dependents(self, value: bool) -> Self {
        Self(self.0.with("remove_dependents", value))
    }

    /// For each command of the package manager [30m]. Written like "5m".
    pub fn timeout(self, value: impl Into<String>) -> Self {
        Self(self.0.with("timeout", value.into()))
    }

    /// Runs the operation.
    pub fn run(&self, call: &sdk::operations::Call) -> sdk::Result<PackagesResult> {
        call.run("builtin:steps/packages", self).map(PackagesResult)
    }
}

/// What [`packages()`] gives.
#[derive(Debug, Clone)]
pub struct PackagesResult(pub sdk::Json);

impl PackagesResult {
    /// Whether anything differed.
    pub fn changed(&self) -> bool {
        self.0["changed"] == true
    }
}

/// The words that an argument takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub enum RepositoryManager {
    /// `apt`.
    #[serde(rename = "apt")]
    Apt,
    /// `dnf`.
    #[serde(rename = "dnf")]
    Dnf,
}

/// Adds or removes a signed repository of apt or dnf.
///
/// `name`: Its files on the node are named `garboard-NAME`.
pub fn repository(name: impl Into<String>) -> RepositoryArguments {
    RepositoryArguments(sdk::wrappers::Arguments::default()
        .with("name", name.into()))
}

/// What [`repository()`] makes.
#[derive(Debug, Clone, serde::Serialize)]
#[must_use]
pub struct RepositoryArguments(sdk::wrappers::Arguments);

impl RepositoryArguments {
    /// Removes it and its key. Its packages stay.
    pub fn absent(self, value: bool) -> Self {
        Self(self.0.with("absent", value))
    }

    /// For apt [`main`, and none for a flat repository].
    pub fn components(self, value: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(self.0.with("components", value.into_iter().map(|it| it.into()).collect::<Vec<_>>()))
    }

    /// Its OpenPGP public key, on the operator's machine.
    pub fn key_file(self, value: impl Into<String>) -> Self {
        Self(self.0.with("key_file", value.into()))
    }

    /// Or where the node fetches the key from, by HTTPS. For apt, it needs curl.
    pub fn key_url(self, value: impl Into<String>) -> Self {
        Self(self.0.with("key_url", value.into()))
    }

    /// The package manager [that of the node's distribution].
    pub fn manager(self, value: RepositoryManager) -> Self {
        Self(self.0.with("manager", value))
    }

    /// For apt, such as `stable`, or `/` for a flat repository [the node's release, such as `trixie`].
    pub fn suite(self, value: impl Into<String>) -> Self {
        Self(self.0.with("suite", value.into()))
    }

    /// Where it is. dnf fills in `$releasever` and `$basearch`.
    pub fn url(self, value: impl Into<String>) -> Self {
        Self(self.0.with("url", value.into()))
    }

    /// Runs the operation.
    pub fn run(&self, call: &sdk::operations::Call) -> sdk::Result<RepositoryResult> {
        call.run("builtin:steps/repository", self).map(RepositoryResult)
    }
}

/// What [`repository()`] gives.
#[derive(Debug, Clone)]
pub struct RepositoryResult(pub sdk::Json);

impl RepositoryResult {
    /// Whether anything differed.
    pub fn changed(&self) -> bool {
        self.0["changed"] == true
    }
}

/// The words that an argument takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub enum ServiceState {
    /// `running`.
    #[serde(rename = "running")]
    Running,
    /// `stopped`.
    #[serde(rename = "stopped")]
    Stopped,
    /// `restarted`.
    #[serde(rename = "restarted")]
    Restarted,
    /// `reloaded`.
    #[serde(rename = "reloaded")]
    Reloaded,
}

/// Starts, stops, enables or masks a systemd unit.
///
/// `name`: The unit, such as `nginx` or `backup.timer`.
pub fn service(name: impl Into<String>) -> ServiceArguments {
    ServiceArguments(sdk::wrappers::Arguments::default()
        .with("name", name.into()))
}

/// What [`service()`] makes.
#[derive(Debug, Clone, serde::Serialize)]
#[must_use]
pub struct ServiceArguments(sdk::wrappers::Arguments);

impl ServiceArguments {
    /// Whether it starts at boot [as it is].
    pub fn enabled(self, value: bool) -> Self {
        Self(self.0.with("enabled", value))
    }

    /// Whether nothing can start it [as it is].
    pub fn masked(self, value: bool) -> Self {
        Self(self.0.with("masked", value))
    }

    /// `restarted` and `reloaded` are a change each time, so they belong in a handler [as it is].
    pub fn state(self, value: ServiceState) -> Self {
        Self(self.0.with("state", value))
    }

    /// How long it may take to start or stop [5m]. Written like "5m".
    pub fn timeout(self, value: impl Into<String>) -> Self {
        Self(self.0.with("timeout", value.into()))
    }

    /// Runs the operation.
    pub fn run(&self, call: &sdk::operations::Call) -> sdk::Result<ServiceResult> {
        call.run("builtin:steps/service", self).map(ServiceResult)
    }
}

/// What [`service()`] gives.
#[derive(Debug, Clone)]
pub struct ServiceResult(pub sdk::Json);

impl ServiceResult {
    /// Whether anything differed.
    pub fn changed(&self) -> bool {
        self.0["changed"] == true
    }
}

/// Makes, changes or removes a user.
///
/// `name`: The login name.
pub fn user(name: impl Into<String>) -> UserArguments {
    UserArguments(sdk::wrappers::Arguments::default()
        .with("name", name.into()))
}

/// What [`user()`] makes.
#[derive(Debug, Clone, serde::Serialize)]
#[must_use]
pub struct UserArguments(sdk::wrappers::Arguments);

impl UserArguments {
    /// Removes the user. Its files stay.
    pub fn absent(self, value: bool) -> Self {
        Self(self.0.with("absent", value))
    }

    /// Allows a change that could keep Garboard from logging in or becoming root.
    pub fn allow_lockout(self, value: bool) -> Self {
        Self(self.0.with("allow_lockout", value))
    }

    /// Its full name, or what it is for.
    pub fn comment(self, value: impl Into<String>) -> Self {
        Self(self.0.with("comment", value.into()))
    }

    /// Makes the home folder if it is missing [true for a new user, and with `home`].
    pub fn create_home(self, value: bool) -> Self {
        Self(self.0.with("create_home", value))
    }

    /// Takes it out of the groups that `groups` doesn't name.
    pub fn exact_groups(self, value: bool) -> Self {
        Self(self.0.with("exact_groups", value))
    }

    /// Its primary group, which must exist [a new one of its own name; the system's default if that name is
    /// taken].
    pub fn group(self, value: impl Into<String>) -> Self {
        Self(self.0.with("group", value.into()))
    }

    /// Further groups, which must exist. It stays in any others.
    pub fn groups(self, value: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(self.0.with("groups", value.into_iter().map(|it| it.into()).collect::<Vec<_>>()))
    }

    /// Its home folder [the system's choice].
    pub fn home(self, value: impl Into<String>) -> Self {
        Self(self.0.with("home", value.into()))
    }

    /// Moves the old home's content when `home` changes.
    pub fn move_home(self, value: bool) -> Self {
        Self(self.0.with("move_home", value))
    }

    /// The hash of its password, as a secret; or `!` or `*` for none.
    pub fn password(self, value: impl Into<sdk::Value>) -> Self {
        Self(self.0.with("password", value.into()))
    }

    /// Locks or unlocks the password [as it is].
    pub fn password_lock(self, value: bool) -> Self {
        Self(self.0.with("password_lock", value))
    }

    /// With `absent`, deletes its home folder and mail too.
    pub fn remove_home(self, value: bool) -> Self {
        Self(self.0.with("remove_home", value))
    }

    /// Its login shell [the system's choice].
    pub fn shell(self, value: impl Into<String>) -> Self {
        Self(self.0.with("shell", value.into()))
    }

    /// Gives a new user a number from the system's range.
    pub fn system(self, value: bool) -> Self {
        Self(self.0.with("system", value))
    }

    /// Its number [a free one].
    pub fn uid(self, value: i64) -> Self {
        Self(self.0.with("uid", value))
    }

    /// Runs the operation.
    pub fn run(&self, call: &sdk::operations::Call) -> sdk::Result<UserResult> {
        call.run("builtin:steps/user", self).map(UserResult)
    }
}

/// What [`user()`] gives.
#[derive(Debug, Clone)]
pub struct UserResult(pub sdk::Json);

impl UserResult {
    /// Whether anything differed.
    pub fn changed(&self) -> bool {
        self.0["changed"] == true
    }

    /// The number of its primary group.
    pub fn group(&self) -> sdk::Result<Option<i64>> {
        sdk::wrappers::field(&self.0, "group")
    }

    /// Its home folder.
    pub fn home(&self) -> sdk::Result<Option<String>> {
        sdk::wrappers::field(&self.0, "home")
    }

    /// Its login shell.
    pub fn shell(&self) -> sdk::Result<Option<String>> {
        sdk::wrappers::field(&self.0, "shell")
    }

    /// Its number.
    pub fn uid(&self) -> sdk::Result<Option<i64>> {
        sdk::wrappers::field(&self.0, "uid")
    }
}

/// Makes or removes a group of users.
///
/// `name`: The group's name.
pub fn user_group(name: impl Into<String>) -> UserGroupArguments {
    UserGroupArguments(sdk::wrappers::Arguments::default()
        .with("name", name.into()))
}

/// What [`user_group()`] makes.
#[derive(Debug, Clone, serde::Serialize)]
#[must_use]
pub struct UserGroupArguments(sdk::wrappers::Arguments);

impl UserGroupArguments {
    /// Removes the group.
    pub fn absent(self, value: bool) -> Self {
        Self(self.0.with("absent", value))
    }

    /// Allows removing a group of the user that Garboard logs in as.
    pub fn allow_lockout(self, value: bool) -> Self {
        Self(self.0.with("allow_lockout", value))
    }

    /// Its number [a free one].
    pub fn gid(self, value: i64) -> Self {
        Self(self.0.with("gid", value))
    }

    /// Gives a new group a number from the system's range.
    pub fn system(self, value: bool) -> Self {
        Self(self.0.with("system", value))
    }

    /// Runs the operation.
    pub fn run(&self, call: &sdk::operations::Call) -> sdk::Result<UserGroupResult> {
        call.run("builtin:steps/user_group", self).map(UserGroupResult)
    }
}

/// What [`user_group()`] gives.
#[derive(Debug, Clone)]
pub struct UserGroupResult(pub sdk::Json);

impl UserGroupResult {
    /// Whether anything differed.
    pub fn changed(&self) -> bool {
        self.0["changed"] == true
    }

    /// Its number, or null if it is absent. A plan doesn't know one that the node will choose.
    pub fn gid(&self) -> sdk::Result<Option<i64>> {
        sdk::wrappers::field(&self.0, "gid")
    }
}

/// Lets SSH keys log in as a user.
///
/// `user`: Whose ~/.ssh/authorized_keys it is.
pub fn authorized_key(user: impl Into<String>) -> AuthorizedKeyArguments {
    AuthorizedKeyArguments(sdk::wrappers::Arguments::default()
        .with("user", user.into()))
}

/// What [`authorized_key()`] makes.
#[derive(Debug, Clone, serde::Serialize)]
#[must_use]
pub struct AuthorizedKeyArguments(sdk::wrappers::Arguments);

impl AuthorizedKeyArguments {
    /// Removes these keys.
    pub fn absent(self, value: bool) -> Self {
        Self(self.0.with("absent", value))
    }

    /// Allows removing or restricting keys of the user that Garboard logs in as.
    pub fn allow_lockout(self, value: bool) -> Self {
        Self(self.0.with("allow_lockout", value))
    }

    /// Removes all other keys.
    pub fn exclusive(self, value: bool) -> Self {
        Self(self.0.with("exclusive", value))
    }

    /// Public keys, each as a line of that file.
    pub fn key(self, value: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(self.0.with("key", value.into_iter().map(|it| it.into()).collect::<Vec<_>>()))
    }

    /// A file of such lines, on the operator's machine.
    pub fn key_file(self, value: impl Into<String>) -> Self {
        Self(self.0.with("key_file", value.into()))
    }

    /// Options for each key in place of its own, such as `from="10.0.0.0/8",no-pty`.
    pub fn key_options(self, value: impl Into<String>) -> Self {
        Self(self.0.with("key_options", value.into()))
    }

    /// Runs the operation.
    pub fn run(&self, call: &sdk::operations::Call) -> sdk::Result<AuthorizedKeyResult> {
        call.run("builtin:steps/authorized_key", self).map(AuthorizedKeyResult)
    }
}

/// What [`authorized_key()`] gives.
#[derive(Debug, Clone)]
pub struct AuthorizedKeyResult(pub sdk::Json);

impl AuthorizedKeyResult {
    /// Whether anything differed.
    pub fn changed(&self) -> bool {
        self.0["changed"] == true
    }
}

/// Sets the kernel's settings, now and after a reboot.
///
/// `values`: Such as `vm.swappiness: 10`.
pub fn sysctl(values: impl IntoIterator<Item = (impl Into<String>, impl Into<sdk::Value>)>) -> SysctlArguments {
    SysctlArguments(sdk::wrappers::Arguments::default()
        .with("values", values.into_iter().map(|(key, it)| (key.into(), it.into())).collect::<std::collections::BTreeMap<String, _>>()))
}

/// What [`sysctl()`] makes.
#[derive(Debug, Clone, serde::Serialize)]
#[must_use]
pub struct SysctlArguments(sdk::wrappers::Arguments);

impl SysctlArguments {
    /// Takes these keys out of the file. The kernel keeps its values until a reboot.
    pub fn absent(self, value: bool) -> Self {
        Self(self.0.with("absent", value))
    }

    /// The file that keeps them. Its other lines stay [/etc/sysctl.d/99-z-garboard.conf].
    pub fn path(self, value: impl Into<String>) -> Self {
        Self(self.0.with("path", value.into()))
    }

    /// Runs the operation.
    pub fn run(&self, call: &sdk::operations::Call) -> sdk::Result<SysctlResult> {
        call.run("builtin:steps/sysctl", self).map(SysctlResult)
    }
}

/// What [`sysctl()`] gives.
#[derive(Debug, Clone)]
pub struct SysctlResult(pub sdk::Json);

impl SysctlResult {
    /// Whether anything differed.
    pub fn changed(&self) -> bool {
        self.0["changed"] == true
    }
}

/// Reboots the node, and waits until it is back.
pub fn reboot() -> RebootArguments {
    RebootArguments(sdk::wrappers::Arguments::default())
}

/// What [`reboot()`] makes.
#[derive(Debug, Clone, serde::Serialize)]
#[must_use]
pub struct RebootArguments(sdk::wrappers::Arguments);

impl RebootArguments {
    /// Only if the node's updates ask for it, by /run/reboot-required or `dnf needs-restarting`.
    pub fn if_needed(self, value: bool) -> Self {
        Self(self.0.with("if_needed", value))
    }

    /// How long it may take to come back [10m]. Written like "5m".
    pub fn timeout(self, value: impl Into<String>) -> Self {
        Self(self.0.with("timeout", value.into()))
    }

    /// Runs the operation.
    pub fn run(&self, call: &sdk::operations::Call) -> sdk::Result<RebootResult> {
        call.run("builtin:steps/reboot", self).map(RebootResult)
    }
}

/// What [`reboot()`] gives.
#[derive(Debug, Clone)]
pub struct RebootResult(pub sdk::Json);

impl RebootResult {
    /// Whether anything differed.
    pub fn changed(&self) -> bool {
        self.0["changed"] == true
    }
}

/// Runs shell that changes something.
///
/// `script`: POSIX shell, which stops at its first failing command.
pub fn run(script: impl Into<String>) -> RunArguments {
    RunArguments(sdk::wrappers::Arguments::default()
        .with("script", script.into()))
}

/// What [`run()`] makes.
#[derive(Debug, Clone, serde::Serialize)]
#[must_use]
pub struct RunArguments(sdk::wrappers::Arguments);

impl RunArguments {
    /// Keeps all of stdout for the result, where `run` keeps its last 16 KiB.
    pub fn capture(self, value: bool) -> Self {
        Self(self.0.with("capture", value))
    }

    /// Variables: text or secrets.
    pub fn env(self, value: impl IntoIterator<Item = (impl Into<String>, impl Into<sdk::Value>)>) -> Self {
        Self(self.0.with("env", value.into_iter().map(|(key, it)| (key.into(), it.into())).collect::<std::collections::BTreeMap<String, _>>()))
    }

    /// Keeps stdout as a secret, without the white space at its ends.
    pub fn secret_output(self, value: bool) -> Self {
        Self(self.0.with("secret_output", value))
    }

    /// Shows all of the output as it comes.
    pub fn show_output(self, value: bool) -> Self {
        Self(self.0.with("show_output", value))
    }

    /// The exit statuses that count as success [0].
    pub fn status(self, value: impl IntoIterator<Item = i64>) -> Self {
        Self(self.0.with("status", value.into_iter().collect::<Vec<_>>()))
    }

    /// Ends the command after this long [none]. Written like "5m".
    pub fn timeout(self, value: impl Into<String>) -> Self {
        Self(self.0.with("timeout", value.into()))
    }

    /// Runs the operation.
    pub fn run(&self, call: &sdk::operations::Call) -> sdk::Result<RunResult> {
        call.run("builtin:steps/run", self).map(RunResult)
    }
}

/// What [`run()`] gives.
#[derive(Debug, Clone)]
pub struct RunResult(pub sdk::Json);

impl RunResult {
    /// True for `run`, and false for `read`.
    pub fn changed(&self) -> bool {
        self.0["changed"] == true
    }

    /// The exit status.
    pub fn status(&self) -> sdk::Result<i64> {
        sdk::wrappers::field(&self.0, "status")
    }

    /// The exit status, by Ansible's name.
    pub fn rc(&self) -> sdk::Result<i64> {
        sdk::wrappers::field(&self.0, "rc")
    }

    /// Without its last newline.
    pub fn stdout(&self) -> sdk::Result<sdk::Value> {
        sdk::wrappers::field(&self.0, "stdout")
    }

    /// Empty for a secret.
    pub fn stdout_lines(&self) -> sdk::Result<Vec<String>> {
        sdk::wrappers::field(&self.0, "stdout_lines")
    }

    /// Its last 16 KiB.
    pub fn stderr(&self) -> sdk::Result<String> {
        sdk::wrappers::field(&self.0, "stderr")
    }
}

/// Runs shell that only looks, also in a plan.
///
/// `script`: POSIX shell, which stops at its first failing command.
pub fn read(script: impl Into<String>) -> ReadArguments {
    ReadArguments(sdk::wrappers::Arguments::default()
        .with("script", script.into()))
}

/// What [`read()`] makes.
#[derive(Debug, Clone, serde::Serialize)]
#[must_use]
pub struct ReadArguments(sdk::wrappers::Arguments);

impl ReadArguments {
    /// Keeps all of stdout for the result, where `run` keeps its last 16 KiB.
    pub fn capture(self, value: bool) -> Self {
        Self(self.0.with("capture", value))
    }

    /// Variables: text or secrets.
    pub fn env(self, value: impl IntoIterator<Item = (impl Into<String>, impl Into<sdk::Value>)>) -> Self {
        Self(self.0.with("env", value.into_iter().map(|(key, it)| (key.into(), it.into())).collect::<std::collections::BTreeMap<String, _>>()))
    }

    /// Keeps stdout as a secret, without the white space at its ends.
    pub fn secret_output(self, value: bool) -> Self {
        Self(self.0.with("secret_output", value))
    }

    /// Shows all of the output as it comes.
    pub fn show_output(self, value: bool) -> Self {
        Self(self.0.with("show_output", value))
    }

    /// The exit statuses that count as success [0].
    pub fn status(self, value: impl IntoIterator<Item = i64>) -> Self {
        Self(self.0.with("status", value.into_iter().collect::<Vec<_>>()))
    }

    /// Ends the command after this long [none]. Written like "5m".
    pub fn timeout(self, value: impl Into<String>) -> Self {
        Self(self.0.with("timeout", value.into()))
    }

    /// Runs the operation.
    pub fn run(&self, call: &sdk::operations::Call) -> sdk::Result<ReadResult> {
        call.run("builtin:steps/read", self).map(ReadResult)
    }
}

/// What [`read()`] gives.
#[derive(Debug, Clone)]
pub struct ReadResult(pub sdk::Json);

impl ReadResult {
    /// True for `run`, and false for `read`.
    pub fn changed(&self) -> bool {
        self.0["changed"] == true
    }

    /// The exit status.
    pub fn status(&self) -> sdk::Result<i64> {
        sdk::wrappers::field(&self.0, "status")
    }

    /// The exit status, by Ansible's name.
    pub fn rc(&self) -> sdk::Result<i64> {
        sdk::wrappers::field(&self.0, "rc")
    }

    /// Without its last newline.
    pub fn stdout(&self) -> sdk::Result<sdk::Value> {
        sdk::wrappers::field(&self.0, "stdout")
    }

    /// Empty for a secret.
    pub fn stdout_lines(&self) -> sdk::Result<Vec<String>> {
        sdk::wrappers::field(&self.0, "stdout_lines")
    }

    /// Its last 16 KiB.
    pub fn stderr(&self) -> sdk::Result<String> {
        sdk::wrappers::field(&self.0, "stderr")
    }
}

/// Applies local manifests.
///
/// `paths`: Manifests: files, or folders of .yaml, .yml and .json files.
pub fn apply(paths: impl IntoIterator<Item = impl Into<String>>) -> ApplyArguments {
    ApplyArguments(sdk::wrappers::Arguments::default()
        .with("paths", paths.into_iter().map(|it| it.into()).collect::<Vec<_>>()))
}

/// What [`apply()`] makes.
#[derive(Debug, Clone, serde::Serialize)]
#[must_use]
pub struct ApplyArguments(sdk::wrappers::Arguments);

impl ApplyArguments {
    /// Fields that are set when their object is created, then left as the cluster has them:
    /// `[KIND[/NAME]:]/json/pointer`.
    pub fn ignore_fields(self, value: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(self.0.with("ignore_fields", value.into_iter().map(|it| it.into()).collect::<Vec<_>>()))
    }

    /// For objects that name none [default].
    pub fn namespace(self, value: impl Into<String>) -> Self {
        Self(self.0.with("namespace", value.into()))
    }

    /// Deletes the objects that have left the set.
    pub fn prune(self, value: bool) -> Self {
        Self(self.0.with("prune", value))
    }

    /// Takes the folders below a folder too.
    pub fn recursive(self, value: bool) -> Self {
        Self(self.0.with("recursive", value))
    }

    /// The name under which the workflow remembers these objects [the stage's].
    pub fn set(self, value: impl Into<String>) -> Self {
        Self(self.0.with("set", value.into()))
    }

    /// Runs the operation.
    pub fn run(&self, call: &sdk::operations::Call) -> sdk::Result<ApplyResult> {
        call.run("builtin:steps/apply", self).map(ApplyResult)
    }
}

/// What [`apply()`] gives.
#[derive(Debug, Clone)]
pub struct ApplyResult(pub sdk::Json);

impl ApplyResult {
    /// Whether anything differed.
    pub fn changed(&self) -> bool {
        self.0["changed"] == true
    }

    /// The objects that `prune` deleted, such as `ConfigMap shop/old`.
    pub fn pruned(&self) -> sdk::Result<Vec<String>> {
        sdk::wrappers::field(&self.0, "pruned")
    }
}

/// Applies objects that are written in place.
///
/// `items`: The objects. A secret may stand wherever a string does.
pub fn objects(items: impl IntoIterator<Item = sdk::Json>) -> ObjectsArguments {
    ObjectsArguments(sdk::wrappers::Arguments::default()
        .with("items", items.into_iter().collect::<Vec<_>>()))
}

/// What [`objects()`] makes.
#[derive(Debug, Clone, serde::Serialize)]
#[must_use]
pub struct ObjectsArguments(sdk::wrappers::Arguments);

impl ObjectsArguments {
    /// Fields that are set when their object is created, then left as the cluster has them:
    /// `[KIND[/NAME]:]/json/pointer`.
    pub fn ignore_fields(self, value: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(self.0.with("ignore_fields", value.into_iter().map(|it| it.into()).collect::<Vec<_>>()))
    }

    /// For objects that name none [default].
    pub fn namespace(self, value: impl Into<String>) -> Self {
        Self(self.0.with("namespace", value.into()))
    }

    /// Deletes the objects that have left the set. With no `items`, that is all of them.
    pub fn prune(self, value: bool) -> Self {
        Self(self.0.with("prune", value))
    }

    /// The name under which the workflow remembers these objects [the stage's].
    pub fn set(self, value: impl Into<String>) -> Self {
        Self(self.0.with("set", value.into()))
    }

    /// Runs the operation.
    pub fn run(&self, call: &sdk::operations::Call) -> sdk::Result<ObjectsResult> {
        call.run("builtin:steps/objects", self).map(ObjectsResult)
    }
}

/// What [`objects()`] gives.
#[derive(Debug, Clone)]
pub struct ObjectsResult(pub sdk::Json);

impl ObjectsResult {
    /// Whether anything differed.
    pub fn changed(&self) -> bool {
        self.0["changed"] == true
    }

    /// The objects that `prune` deleted, such as `ConfigMap shop/old`.
    pub fn pruned(&self) -> sdk::Result<Vec<String>> {
        sdk::wrappers::field(&self.0, "pruned")
    }
}

/// Applies what kustomize builds.
///
/// `path`: The folder that holds the kustomization.
pub fn kustomize(path: impl Into<String>) -> KustomizeArguments {
    KustomizeArguments(sdk::wrappers::Arguments::default()
        .with("path", path.into()))
}

/// What [`kustomize()`] makes.
#[derive(Debug, Clone, serde::Serialize)]
#[must_use]
pub struct KustomizeArguments(sdk::wrappers::Arguments);

impl KustomizeArguments {
    /// Fields that are set when their object is created, then left as the cluster has them:
    /// `[KIND[/NAME]:]/json/pointer`.
    pub fn ignore_fields(self, value: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(self.0.with("ignore_fields", value.into_iter().map(|it| it.into()).collect::<Vec<_>>()))
    }

    /// For objects that name none [default].
    pub fn namespace(self, value: impl Into<String>) -> Self {
        Self(self.0.with("namespace", value.into()))
    }

    /// Deletes the objects that have left the set.
    pub fn prune(self, value: bool) -> Self {
        Self(self.0.with("prune", value))
    }

    /// The name under which the workflow remembers these objects [the stage's].
    pub fn set(self, value: impl Into<String>) -> Self {
        Self(self.0.with("set", value.into()))
    }

    /// Runs the operation.
    pub fn run(&self, call: &sdk::operations::Call) -> sdk::Result<KustomizeResult> {
        call.run("builtin:steps/kustomize", self).map(KustomizeResult)
    }
}

/// What [`kustomize()`] gives.
#[derive(Debug, Clone)]
pub struct KustomizeResult(pub sdk::Json);

impl KustomizeResult {
    /// Whether anything differed.
    pub fn changed(&self) -> bool {
        self.0["changed"] == true
    }

    /// The objects that `prune` deleted, such as `ConfigMap shop/old`.
    pub fn pruned(&self) -> sdk::Result<Vec<String>> {
        sdk::wrappers::field(&self.0, "pruned")
    }
}

/// Installs, upgrades or uninstalls a chart.
///
/// `name`: The release's name.
pub fn helm(name: impl Into<String>) -> HelmArguments {
    HelmArguments(sdk::wrappers::Arguments::default()
        .with("name", name.into()))
}

/// What [`helm()`] makes.
#[derive(Debug, Clone, serde::Serialize)]
#[must_use]
pub struct HelmArguments(sdk::wrappers::Arguments);

impl HelmArguments {
    /// Uninstalls the release, which needs consent.
    pub fn absent(self, value: bool) -> Self {
        Self(self.0.with("absent", value))
    }

    /// A name in `repository`, a URL such as `oci://…`, or a local folder or archive. Only `absent` needs
    /// none.
    pub fn chart(self, value: impl Into<String>) -> Self {
        Self(self.0.with("chart", value.into()))
    }

    /// The release's namespace, which is made if it is missing [default].
    pub fn namespace(self, value: impl Into<String>) -> Self {
        Self(self.0.with("namespace", value.into()))
    }

    /// The repository's URL.
    pub fn repository(self, value: impl Into<String>) -> Self {
        Self(self.0.with("repository", value.into()))
    }

    /// For that wait, and for each hook [5m]. Written like "5m".
    pub fn timeout(self, value: impl Into<String>) -> Self {
        Self(self.0.with("timeout", value.into()))
    }

    /// Values, merged over those. A secret may stand wherever a string does.
    pub fn values(self, value: sdk::Json) -> Self {
        Self(self.0.with("values", value))
    }

    /// Files of values, merged in order.
    pub fn values_files(self, value: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(self.0.with("values_files", value.into_iter().map(|it| it.into()).collect::<Vec<_>>()))
    }

    /// The chart's version [the newest, whenever anything else differs].
    pub fn version(self, value: impl Into<String>) -> Self {
        Self(self.0.with("version", value.into()))
    }

    /// Whether a change lasts until the workloads are ready [true].
    pub fn wait(self, value: bool) -> Self {
        Self(self.0.with("wait", value))
    }

    /// Runs the operation.
    pub fn run(&self, call: &sdk::operations::Call) -> sdk::Result<HelmResult> {
        call.run("builtin:steps/helm", self).map(HelmResult)
    }
}

/// What [`helm()`] gives.
#[derive(Debug, Clone)]
pub struct HelmResult(pub sdk::Json);

impl HelmResult {
    /// Whether anything differed.
    pub fn changed(&self) -> bool {
        self.0["changed"] == true
    }
}

/// Waits until objects are in some state.
///
/// `kind`: Such as `Deployment`.
pub fn wait(kind: impl Into<String>) -> WaitArguments {
    WaitArguments(sdk::wrappers::Arguments::default()
        .with("kind", kind.into()))
}

/// What [`wait()`] makes.
#[derive(Debug, Clone, serde::Serialize)]
#[must_use]
pub struct WaitArguments(sdk::wrappers::Arguments);

impl WaitArguments {
    /// Such as `cert-manager.io/v1` [that of the built-in kind].
    pub fn api_version(self, value: impl Into<String>) -> Self {
        Self(self.0.with("api_version", value.into()))
    }

    /// The object's name [all that match, of which there must be one].
    pub fn name(self, value: impl Into<String>) -> Self {
        Self(self.0.with("name", value.into()))
    }

    /// Where the objects are [default].
    pub fn namespace(self, value: impl Into<String>) -> Self {
        Self(self.0.with("namespace", value.into()))
    }

    /// Labels, such as `app=web,tier!=db`.
    pub fn selector(self, value: impl Into<String>) -> Self {
        Self(self.0.with("selector", value.into()))
    }

    /// How long to wait [5m]. Written like "5m".
    pub fn timeout(self, value: impl Into<String>) -> Self {
        Self(self.0.with("timeout", value.into()))
    }

    /// `exists`, `deleted`, `rollout`, or `condition=TYPE` with an optional `=STATUS` [`rollout` for a
    /// Deployment, DaemonSet or StatefulSet; `condition=Complete` for a Job; `condition=Ready` for a Pod or
    /// Node; `condition=Established` for a definition; or else `exists`].
    pub fn until(self, value: impl Into<String>) -> Self {
        Self(self.0.with("until", value.into()))
    }

    /// Runs the operation.
    pub fn run(&self, call: &sdk::operations::Call) -> sdk::Result<WaitResult> {
        call.run("builtin:steps/wait", self).map(WaitResult)
    }
}

/// What [`wait()`] gives.
#[derive(Debug, Clone)]
pub struct WaitResult(pub sdk::Json);

impl WaitResult {
    /// Whether anything differed.
    pub fn changed(&self) -> bool {
        self.0["changed"] == true
    }
}

/// The words that an argument takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub enum DrainState {
    /// `drained`.
    #[serde(rename = "drained")]
    Drained,
    /// `cordoned`.
    #[serde(rename = "cordoned")]
    Cordoned,
    /// `uncordoned`.
    #[serde(rename = "uncordoned")]
    Uncordoned,
}

/// Takes a node's pods off it, or puts it back in service.
pub fn drain() -> DrainArguments {
    DrainArguments(sdk::wrappers::Arguments::default())
}

/// What [`drain()`] makes.
#[derive(Debug, Clone, serde::Serialize)]
#[must_use]
pub struct DrainArguments(sdk::wrappers::Arguments);

impl DrainArguments {
    /// Evicts pods with `emptyDir` volumes too, which loses what is in them.
    pub fn delete_emptydir_data(self, value: bool) -> Self {
        Self(self.0.with("delete_emptydir_data", value))
    }

    /// Evicts pods that no controller would make again.
    pub fn force(self, value: bool) -> Self {
        Self(self.0.with("force", value))
    }

    /// What the node should be [drained]. The default is "drained".
    pub fn state(self, value: DrainState) -> Self {
        Self(self.0.with("state", value))
    }

    /// How long disruption budgets and the pods' ends are waited for [10m]. Written like "5m".
    pub fn timeout(self, value: impl Into<String>) -> Self {
        Self(self.0.with("timeout", value.into()))
    }

    /// Runs the operation.
    pub fn run(&self, call: &sdk::operations::Call) -> sdk::Result<DrainResult> {
        call.run("builtin:steps/drain", self).map(DrainResult)
    }
}

/// What [`drain()`] gives.
#[derive(Debug, Clone)]
pub struct DrainResult(pub sdk::Json);

impl DrainResult {
    /// Whether anything differed.
    pub fn changed(&self) -> bool {
        self.0["changed"] == true
    }
}

/// Waits until a URL answers well.
///
/// `url`: It is asked every second. Redirects are not followed.
pub fn probe(url: impl Into<String>) -> ProbeArguments {
    ProbeArguments(sdk::wrappers::Arguments::default()
        .with("url", url.into()))
}

/// What [`probe()`] makes.
#[derive(Debug, Clone, serde::Serialize)]
#[must_use]
pub struct ProbeArguments(sdk::wrappers::Arguments);

impl ProbeArguments {
    /// Accepts any server certificate.
    pub fn insecure(self, value: bool) -> Self {
        Self(self.0.with("insecure", value))
    }

    /// The statuses that pass [200 to 399].
    pub fn status(self, value: impl IntoIterator<Item = i64>) -> Self {
        Self(self.0.with("status", value.into_iter().collect::<Vec<_>>()))
    }

    /// How long to wait [1m]. Written like "5m".
    pub fn timeout(self, value: impl Into<String>) -> Self {
        Self(self.0.with("timeout", value.into()))
    }

    /// The node to dial from [the call's node, or else the operator's machine].
    pub fn via(self, value: impl Into<String>) -> Self {
        Self(self.0.with("via", value.into()))
    }

    /// Runs the operation.
    pub fn run(&self, call: &sdk::operations::Call) -> sdk::Result<ProbeResult> {
        call.run("builtin:steps/probe", self).map(ProbeResult)
    }
}

/// What [`probe()`] gives.
#[derive(Debug, Clone)]
pub struct ProbeResult(pub sdk::Json);

impl ProbeResult {
    /// Whether anything differed.
    pub fn changed(&self) -> bool {
        self.0["changed"] == true
    }
}
