use garboard_effect::Result;

use crate::{
    exit::Exit,
    flags::Global,
    modules,
    view::{self, Tone},
};

/// Publish a module in an OCI registry, with the credentials of `docker login`
#[derive(clap::Args)]
#[command(after_help = "Example:
  garboard push site-cni.wasm oci://registry.example.com/platform/site-cni:1.2.0")]
pub struct Push {
    /// A .wasm file, builtin:NAME, oci://…, or a source folder, which is built with your rights
    module: String,
    /// oci://REGISTRY/NAME:TAG
    reference: String,
}

impl Push {
    pub async fn perform(self, global: &Global) -> Result<Exit> {
        let origin = modules::origin(&modules::source(&self.module), view::print_note).await?;
        let pushed = modules::runtime()?.push(origin, &self.reference, view::print_note).await?;
        view::answer(
            global.json,
            || &pushed,
            |page| {
                page.line(0, Tone::Good, "Pushed. To use it:");
                page.unwrapped((Tone::Faint, "  - use: "), &pushed.reference);
                page.unwrapped((Tone::Faint, "    sha256: "), &pushed.sha256);
                page.line(0, Tone::Plain, "Or, pinned by the manifest's digest:");
                page.unwrapped((Tone::Faint, "  - use: "), &pushed.pinned);
            },
        );
        Ok(Exit::Done)
    }
}
