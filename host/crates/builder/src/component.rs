//! What compilers that know nothing of components need: bindings before they run, and a wrapper after.

use std::path::Path;

use anyhow::Result;
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wit_bindgen_core::{
    Files,
    wit_parser::{Resolve, WorldId},
};
use wit_component::{ComponentEncoder, StringEncoding};

use crate::Language;

const CORE_MODULE: &[u8] = b"\0asm\x01\0\0\0";

fn world(wit: &Path) -> Result<(Resolve, WorldId)> {
    let mut resolve = Resolve::default();
    let (package, _) = resolve.push_dir(wit)?;
    let world = resolve.select_world(&[package], Some("workflow"))?;
    Ok((resolve, world))
}

/// None for a language whose own tools make them.
pub fn bindings(language: Language, wit: &Path) -> Result<Files> {
    let mut files = Files::default();
    let mut generator = match language.name {
        "c" => wit_bindgen_c::Opts { no_object_file: true, ..Default::default() }.build(),
        "go" => {
            let (format, pkg_name) = (wit_bindgen_go::Format::False, Some("garboard/bindings".into()));
            wit_bindgen_go::Opts { format, pkg_name, quiet: true, ..Default::default() }.build()
        }
        _ => return Ok(files),
    };
    let (mut resolve, world) = world(wit)?;
    generator.generate(&mut resolve, world, &mut files)?;
    Ok(files)
}

/// Makes a component of a WASI 0.1 reactor. Anything else stays as it is.
pub fn wrap(mut module: Vec<u8>, wit: &Path) -> Result<Vec<u8>> {
    if !module.starts_with(CORE_MODULE) {
        return Ok(module);
    }
    let (resolve, world) = world(wit)?;
    wit_component::embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8, false)?;
    ComponentEncoder::default()
        .validate(true)
        .module(&module)?
        .adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)?
        .encode()
}
