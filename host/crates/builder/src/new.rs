//! A new module's folder.

use std::{fs, path::Path};

use garboard_effect::{Code, OrCode, Result};

use crate::{Language, sdk};

/// Stands for the module's name in a template.
const PLACEHOLDER: &str = "my-module";

/// Writes a small working module, named after its folder, and returns its files' names.
pub fn new_module(folder: &Path, language: Language) -> Result<Vec<String>> {
    let shown = folder.display();
    if folder.symlink_metadata().is_ok()
        && !fs::read_dir(folder).is_ok_and(|mut found| found.next().is_none())
    {
        return Err(Code::Invalid.with(format!("{shown} exists already; name a new or empty folder")));
    }
    let whole = std::path::absolute(folder).or_code(Code::Invalid, &shown)?;
    let name = whole.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let words: Vec<_> =
        name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let name = words.join("-");
    if !name.starts_with(|c: char| c.is_ascii_alphabetic()) || name.len() > 63 {
        return Err(Code::Invalid.with(format!(
            "{shown} can't name a module; choose a folder whose name starts with a letter, and has up to 63 characters"
        )));
    }

    let (own, mut written) = (format!("{}/template", language.name), Vec::new());
    for (path, bytes) in sdk::files_below("template").chain(sdk::files_below(&own)) {
        // Under their real names, Git and cargo would act on these in the checkout.
        let path = if path == "gitignore" { ".gitignore" } else { path.trim_end_matches(".in") };
        let text = String::from_utf8_lossy(bytes).replace(PLACEHOLDER, &name);
        sdk::write(&folder.join(path), text.as_bytes())
            .or_code(Code::Failed, format_args!("writing {shown}/{path}"))?;
        written.push(path.to_owned());
    }
    // Editors find the SDK before the first build.
    sdk::unpack(language, folder).or_code(Code::Failed, format_args!("unpacking the SDK in {shown}"))?;
    written.sort();
    Ok(written)
}
