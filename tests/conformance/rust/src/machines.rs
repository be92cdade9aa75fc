use garboard_sdk::prelude::*;

use crate::{Settings, code, say};

pub fn exec(node: &Node, settings: &Settings) -> Result<()> {
    say("command command.capture command.run", node.observe(["echo", "a b", "é'$x"]).text()?);
    let output = node.observe_sh("echo out; echo err >&2; exit 3").output()?;
    say("command.run", format!("{} {} {}", output.status()?, output.stdout_text()?, output.stderr_text()?));
    say("command.check", code(node.observe(["false"]).run()));
    say("command.sudo", node.change(["id", "-u"]).label("who").sudo().text()?);
    say("command.label", "see the change above");
    let script = node.observe_sh(r#"echo "$A $(cat) $(pwd) $(cat "$F") ${#T}""#);
    let script =
        script.env("A", "one").env("T", &settings.token).stdin("two").cwd("/usr").scratch_file("F", "three");
    say("command.env command.stdin command.cwd command.scratch-file", script.text()?);
    say("command.timeout", code(node.observe(["sleep", "60"]).timeout(millis(100)).run()));
    let secret = node.observe(["printf", "open sesame"]).secret()?;
    say("command.capture-secret", secret.equals(&settings.token)?);
    node.observe(["echo", "shown"]).show_output().run()?;
    say("command.show-output", "see the output above");
    say("command.ends-connection", code(node.observe(["true"]).ends_connection().run()));

    node.change(["true"]).owes("first").owes("second").run()?;
    say("command.owes is-owed", node.is_owed("first")?);
    node.change(["true"]).settles("first").run()?;
    say("command.settles", node.is_owed("first")?);
    say("settle", format!("{} {}", node.if_owed("second", || Ok(()))?, node.is_owed("second")?));
    node.owe("third")?;
    say("owe", node.is_owed("third")?);

    let (good, bad) = (node.observe(["echo", "job"]).start(), node.observe(["false"]).start());
    say("command.start job.wait", format!("{} {}", good.wait()?.text()?, code(bad.wait())));
    let [first, second] = outputs([node.observe(["echo", "1"]), node.observe(["false"])])?;
    say("run-all", format!("{} {}", first.text()?, second.status()?));
    Ok(())
}

pub fn files(node: &Node, settings: &Settings) -> Result<()> {
    let file = node.file("d/a").mode(0o640).owner("root").group("daemon").sudo().owes("reload");
    say(
        "file file.write file.owes",
        format!("{} {} {}", file.write("é\n")?, file.write("é\n")?, node.is_owed("reload")?),
    );
    let about = file.stat()?.context("it is missing")?;
    let seen = format!("{} {:o} {} {}", about.size, about.mode, about.owner, about.group);
    say("file.stat file.mode file.owner file.group file.sudo", seen);
    say("file.read", format!("{:?}", file.read()?.unwrap_or_default()));
    say("file.read", node.file("absent").read()?.is_none());
    say("file.read", code(node.file("d").read()));
    say("file.sha256", file.sha256()?.unwrap_or_default());
    node.file("d/bytes").hide_diff().write(vec![0, 255])?;
    say("file.write", format!("{:?}", node.file("d/bytes").read()?.unwrap_or_default()));
    say("file.hide-diff", node.file("d/hidden").hide_diff().write("no diff\n")?);
    say("file.show-diff", node.file("d/shown").mode(0o600).show_diff().write("a diff\n")?);
    node.file("d/secret").write(&settings.token)?;
    say(
        "file.read-secret",
        node.file("d/secret").read_secret()?.context("it is missing")?.equals(&settings.token)?,
    );
    say("file.make-directory", node.file("d/e").make_directory()?);
    node.file("d/link").link("a")?;
    say("file.link", node.file("d/link").stat()?.and_then(|about| about.target).unwrap_or_default());
    say("file.entries", node.file("d").entries()?.unwrap_or_default().join(" "));

    File::local("local/up").write("abc\n")?;
    say("file.local file.upload", node.file("d/up").upload("local/up")?);
    node.file("d/up").download("local/down")?;
    say("file.download", File::local("local/down").read_text()?.unwrap_or_default().trim_end());
    say("file.local", code(File::local("elsewhere").read()));

    let written = write_all([(node.file("d/a"), "é\n"), (node.file("d/b"), "b\n")])?;
    say("write-all", format!("{} {}", written[0], written[1]));
    let read = read_all([node.file("d/b"), node.file("absent")])?;
    say("read-all", format!("{} {}", read[0].is_some(), read[1].is_some()));
    let folder = node.file("d");
    say("file.remove", format!("{} {} {}", code(folder.remove()), folder.remove_all()?, folder.remove()?));
    Ok(())
}

pub fn process(node: &Node, _: &Settings) -> Result<()> {
    say("program", process::observe(["printenv", "A"]).env("A", "one").text()?);
    say("program", code(process::change(["date"]).run()));
    let lent = process::observe(["printenv", "KUBECONFIG"]).with_kubeconfig().text()?;
    say("with-kubeconfig", lent.starts_with('/'));
    let options = process::observe(["printenv", "O"]).with_ssh_options(node, "O").text()?;
    say("with-ssh-options", options.starts_with("-F "));
    let file = node.file("reversed");
    file.upload_through("local/up", &process::observe(["rev"]))?;
    say("pass-through", file.read_text()?.unwrap_or_default().trim_end());
    Ok(())
}
