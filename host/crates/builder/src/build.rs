//! From a module's folder to its .wasm file.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::SystemTime,
};

use anyhow::{Context, bail};
use garboard_effect::{Code, Result};

use crate::{Language, MODULE_FILE, WORK_FOLDER, component, inputs::Inputs, sdk, source::Source};

/// How much of a compiler's output a failure carries.
const EVIDENCE_LINES: usize = 60;

/// Where the compiler's words go.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Output {
    Stderr,
    /// Into the error, if there is one.
    Kept,
}

pub struct Builder {
    folder: PathBuf,
    language: Language,
}

impl Builder {
    pub fn new(folder: &Path) -> Result<Self> {
        let language = Language::of(folder)?;
        Ok(Self { folder: folder.canonicalize().map_err(|cause| invalid(&cause.into()))?, language })
    }

    pub fn module(&self) -> PathBuf {
        self.folder.join(MODULE_FILE)
    }

    /// Whether the module was built from this source, with this host's SDK.
    pub fn is_current(&self) -> Result<bool> {
        let Ok(stamp) = fs::read_to_string(self.work("built-from")) else { return Ok(false) };
        let source = Source::of(&self.folder).map_err(|cause| invalid(&cause))?;
        Ok(self.stamp(&source, None).is_ok_and(|wanted| wanted == stamp))
    }

    /// Runs the language's compiler with the operator's rights. What that fetches is kept below `cache`.
    /// A failure leaves the last module as it was.
    pub fn build(&self, cache: &Path, output: Output) -> Result<()> {
        self.attempt(cache, output).map_err(|cause| invalid(&cause))
    }

    fn attempt(&self, cache: &Path, output: Output) -> anyhow::Result<()> {
        let tools = std::path::absolute(cache)?.join("toolchains").join(self.language.name);
        fs::create_dir_all(&tools).with_context(|| format!("make {}", tools.display()))?;
        // One build of a language at a time, since they share its tools and may share the folder.
        let lock = File::create(tools.join("lock"))?;
        lock.lock()?;
        sdk::unpack(self.language, &self.folder).context("unpack the SDK")?;
        let (source, draft) = (Source::of(&self.folder)?, self.work("draft.wasm"));
        fs::write(&draft, "")?;
        let (inputs, began) = (self.work("draft.inputs"), SystemTime::now());
        fs::write(&inputs, "")?;

        let mut script = Command::new("sh");
        script.arg(self.work("sdk/build.sh")).current_dir(&self.folder).stdin(Stdio::null());
        script.env("SDK", self.work("sdk")).env("OUT", &draft).env("TOOLS", &tools).env("CACHE", cache);
        script.env("INPUTS", &inputs);
        run(script, output)?;

        let module =
            component::wrap(fs::read(&draft)?, &self.work("sdk/wit")).context("make it a component")?;
        fs::write(&draft, module)?;
        fs::rename(&draft, self.module())?;
        fs::rename(&inputs, self.work("inputs"))?;
        let source = source.with_lock_files_of(Source::of(&self.folder)?);
        Ok(fs::write(self.work("built-from"), self.stamp(&source, Some(began))?)?)
    }

    fn work(&self, name: &str) -> PathBuf {
        self.folder.join(WORK_FOLDER).join(name)
    }

    fn stamp(&self, source: &Source, began: Option<SystemTime>) -> io::Result<String> {
        let module = fs::metadata(self.module())?;
        let (bytes, time, sdk) = (module.len(), module.modified()?, sdk::digest(self.language));
        let inputs = Inputs::of(&self.folder, &fs::read_to_string(self.work("inputs"))?).listing(began);
        Ok(format!("{bytes} bytes at {time:?}\n{sdk} the SDK\n{}{inputs}", source.listing()))
    }
}

fn run(mut script: Command, output: Output) -> anyhow::Result<()> {
    if output == Output::Stderr {
        anyhow::ensure!(
            script.stdout(io::stderr()).status()?.success(),
            "it did not build, for the reason above"
        );
        return Ok(());
    }
    let (mut reader, writer) = io::pipe()?;
    let mut child = script.stdout(writer.try_clone()?).stderr(writer).spawn()?;
    // The command holds the pipe's other end.
    drop(script);
    let mut said = Vec::new();
    reader.read_to_end(&mut said)?;
    if !child.wait()?.success() {
        let said = String::from_utf8_lossy(&said);
        let lines: Vec<_> = said.trim_end().lines().collect();
        bail!("it did not build:\n{}", lines[lines.len().saturating_sub(EVIDENCE_LINES)..].join("\n"));
    }
    Ok(())
}

fn invalid(cause: &anyhow::Error) -> garboard_effect::Error {
    Code::Invalid.with(format!("{cause:#}"))
}
