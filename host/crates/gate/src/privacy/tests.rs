//! What the redactor hides, and what it leaves alone.

use base64::{Engine, engine::general_purpose::STANDARD};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value as Json, json};

use super::{Redactor, Scanner, is_private, is_telling};
use crate::diff;
use crate::secrets::Trust;

/// `@@` stands for a value.
const PLACES: &[&str] = &[
    "  - \"--token=@@\"",
    "tokens: [@@, \"@@\"]",
    "passwords:\n- @@\nuser: kept",
    "machine example.com login kept password @@",
    "CREATE USER kept WITH PASSWORD '@@';",
    "define('DB_PASSWORD', '@@');",
    "curl -s -u kept:@@ https://example.com",
    "DB_PASSWORD=@@",
    "- value: @@\n  name: DB_PASSWORD\n- value: kept\n  name: USER",
    "db_password:\n  @@\nuser: kept",
    r#"{"password": ["@@"], "user": ["kept"]}"#,
    r#"password = """@@""" # kept"#,
    r#"<add key="DbPassword" value="@@"/><add key="User" value="kept"/>"#,
    "ENV DB_PASSWORD @@",
    "mysql -u kept -p@@ kept",
    "sshpass -p '@@' ssh kept",
    "echo root:@@ | chpasswd",
    "rootpw @@",
    "no_proxy_password=@@",
    "kind: Secret\ndata:\n  anything: @@\ntype: kept",
    "export API_TOKEN='@@' OTHER=kept",
    "password = @@",
    "  adminPassword: @@",
    "- client_secret: \"@@\" # kept",
    "db: { user: kept, passwd: @@ }",
    r#"{"user":"kept","access_token":"@@"}"#,
    r#"{"copy":"{\"password\":\"@@\",\"user\":\"kept\"}"}"#,
    r#"{"file":"user=kept\npassword=@@\n"}"#,
    "run sudo PGPASSWORD=@@ psql kept",
    r"run sh -c 'TOKEN='\''@@'\'' kept'",
    "mysql --password=@@ kept",
    "kubeadm join --token @@ kept",
    "postgres://kept:@@@db:5432/app",
    "GET https://example.com/?access_token=@@&user=kept",
    "Authorization: Bearer @@",
    "curl -H 'Authorization: Basic @@' kept",
    "Generated password: @@",
    "<password>@@</password>",
    "  auth_pass @@",
    "env:\n- name: DB_PASSWORD\n  value: @@\n- name: USER\n  value: kept",
    r#"[{"name":"DB_PASSWORD","value":"@@"},{"name":"USER","value":"kept"}]"#,
    "token: |\n  @@\nuser: kept",
    "stringData:\n  anything: @@\n  file: |\n    @@\ntype: kept",
    "data:\n  anything: @@\nkind: Secret\ntype: kept",
];

fn redacted(text: &str) -> String {
    let mut text = text.to_owned();
    Redactor::default().redact(&mut text);
    text
}

fn streamed(text: &str) -> String {
    let (redactor, mut scanner) = (Redactor::default(), Scanner::default());
    let line = |line: &str| redactor.redact_line(line.as_bytes(), scanner.line(line.as_bytes())).into_owned();
    String::from_utf8(text.split_inclusive('\n').flat_map(line).collect()).unwrap()
}

fn wrapped(bytes: &[u8], width: usize) -> Vec<String> {
    STANDARD.encode(bytes).as_bytes().chunks(width).map(|line| String::from_utf8_lossy(line).into()).collect()
}

#[test]
fn names_say_whether_they_hold_a_credential() {
    let telling = "vsphere_password DB_PASSWORD PGPASSWORD adminPassword2 --token GITHUB_TOKEN_CI secret_key \
                   AWS_SECRET_ACCESS_KEY client-key-data apiKey X-Api-Key secret_id db_pass MYSQL_PWD auth \
                   example.com/api-token passwords NO_REPLY_SMTP_PASSWORD existing_db_password \
                   min_io_secret_key DB_PASS_PROD no_proxy_password rootpw bindpw ldap_default_authtok";
    let others = "secretName secretKeyRef proxy_pass_request_body imagePullSecrets existingSecret key \
                  token_count --token-auth-file password_file PWD bypass compass proxy_pass tokenizer \
                  secretary --authorization-mode PasswordAuthentication ssh_key secret/name";
    assert_eq!(telling.split(' ').find(|name| !is_telling(name)), None);
    assert_eq!(others.split(' ').find(|name| is_telling(name)), None);
}

#[test]
fn what_is_plainly_no_secret_stays() {
    for text in [
        "secretName: site-tls\nautomountServiceAccountToken: false\nuse_token: true",
        "PasswordAuthentication no\npassword required pam_unix.so\npasswd:   files systemd",
        "token: { secret: token }\npassword: \"\"\nsecret:\n  secretName: tls",
        "TOKEN=$TOKEN PASSWORD=\"${PASSWORD}\" ./enrol --token \"$(cat token)\" --password-stdin",
        "cat: token: No such file or directory\nfailed to get a token: timeout",
        "token=/var/run/secrets/token\nhttps://example.com:8443/a@b\nssh://git@example.com/site.git",
        "sudo: a password is required\nif token == other; then",
        "grep -q -- '-----BEGIN PRIVATE KEY-----' key || exit 1",
        "-----BEGIN CERTIFICATE-----\nMIIBszCCAVmgAwIBAgIUJx1\n-----END CERTIFICATE-----",
        "grep -q \"BEGIN PRIVATE KEY\" /etc/kubernetes/pki/apiserver.key",
        "grep -e '-----BEGIN PRIVATE KEY-----' /etc/kubernetes/pki/key\n/usr/local/bin/rotate\nKEY=/etc/kubernetes/pki",
        "max_tokens: 4096\npsql --no-password app\nexistingSecret: Site1",
        "kind: ConfigMap\ndata:\n  motd: hello",
    ] {
        assert_eq!(redacted(text), text);
        assert!(!is_private(0o644, Some(text.as_bytes())));
    }
    let mut message = "token: Permission denied".to_owned();
    Redactor::default().redact_sentence(&mut message);
    assert_eq!(message, "token: Permission denied");
}

#[test]
fn a_document_keeps_its_shape_and_all_but_its_credentials() {
    let document = |it: Json| {
        json!({
            "env": [{ "name": "DB_PASSWORD", "value": it }, { "name": "DB_USER", "value": "app" }],
            "args": ["--password", it, "--verbose"],
            "passwords": { "root": it },
            "file": { "mode": "0600", "content": it },
            "volumes": [{ "secret": { "secretName": "tls", "defaultMode": 420, "items": [{ "key": "a" }] } }],
            "projected": { "serviceAccountToken": { "audience": "vault", "expirationSeconds": 600 } },
            "resources": ["secrets", "configmaps"],
            "automountServiceAccountToken": false,
        })
    };
    for value in [json!("two words"), json!(1234)] {
        let mut masked = document(value);
        Redactor::default().redact_json(&mut masked);
        assert_eq!(masked, document(json!("(hidden)")));
    }
    assert_eq!(redacted("root:$6$salt$0123456789abcdefghij:19000"), "root:$6$(hidden):19000");
    assert_eq!(redacted(r#"{"password":1234}"#), r#"{"password":"(hidden)"}"#);
}

#[test]
fn a_private_files_lines_are_hidden_in_output_but_for_common_yaml() {
    let (mut redactor, file) = (
        Redactor::default(),
        "apiVersion: v1\nusers:\nadmin Sesame\nseed: Ab12cd\nseed: correct horse\npin: 99887766\ndebug: true\n",
    );
    redactor.learn(file.as_bytes());
    let mut printed = file.to_owned();
    redactor.redact(&mut printed);
    assert_eq!(printed, "apiVersion: v1\nusers:\n(hidden)\n(hidden)\n(hidden)\n(hidden)\ndebug: true\n");
}

#[test]
fn a_stream_hides_data_that_may_be_a_secrets() {
    for text in [
        "apiVersion: v1\ndata:\n  a: @@\n  level: info\nkind: Secret\n",
        "kind: ConfigMap\ndata:\n  a: QUJD\n---\ndata:\n  a: @@\nkind: Secret\n",
        "{\n  \"data\": {\n    \"a\": \"@@\",\n    \"data\": \"@@\"\n  },\n  \"kind\": \"Secret\"\n}\n",
    ] {
        assert_eq!(streamed(&text.replace("@@", "c2VzYW1lMQ==")), text.replace("@@", "(hidden)"));
    }
}

#[test]
fn odd_values_are_hidden_whole() {
    assert_eq!(redacted("postgres://u:a/b@h"), "postgres://u:(hidden)@h");
    assert_eq!(
        redacted(r#"Environment="DB_PASSWORD=a b" "A=c""#),
        r#"Environment="DB_PASSWORD=(hidden)" "A=c""#
    );
    assert_eq!(redacted("n1 admin_password='$ECRET99'"), "n1 admin_password='(hidden)'");
    let mut vars = json!({ "admin_password": "$ECRET99", "max_tokens": 5 });
    Redactor::default().redact_json(&mut vars);
    assert_eq!(vars, json!({ "admin_password": "(hidden)", "max_tokens": 5 }));
}

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_named_value_is_hidden_in_any_syntax(value in "[A-Z][0-9][A-Za-z0-9!%*+._-]{2,30}") {
        for place in PLACES {
            let (text, expected) = (place.replacen("@@", &value, 2), place.replacen("@@", "(hidden)", 2));
            prop_assert_eq!(redacted(&text), &*expected);
            prop_assert_eq!(redacted(&expected), &*expected);
            if !place.starts_with("data:") && !place.starts_with("- value:") {
                prop_assert_eq!(streamed(&text), expected);
            }
        }
    }

    #[test]
    fn a_quoted_value_is_hidden_whatever_it_holds(value in "[A-Z][ -~]{0,20}[0-9]") {
        let document = |value: &str| json!({ "password": value, "user": "kept" }).to_string();
        prop_assert_eq!(redacted(&document(&value)), document("(hidden)"));
        let nested = |value: &str| json!({ "copy": document(value) }).to_string();
        prop_assert_eq!(redacted(&nested(&value)), nested("(hidden)"));
        let command = |value: &str| format!("run TOKEN={} kept", crate::text::shell_quoted(value));
        prop_assert_eq!(redacted(&command(&value)), command("(hidden)"));
    }

    #[test]
    fn no_line_of_a_key_is_left(
        bytes in prop::collection::vec(any::<u8>(), 100..400),
        kind in "(RSA |EC |OPENSSH |ENCRYPTED |ED25519 |)PRIVATE KEY|PGP PRIVATE KEY BLOCK",
        margin in " {0,4}|Jan 02 node app: ",
        header in "Comment: (a key|[0-9A-F]{40}|Ab[a-zA-Z]{60})|Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,[0-9A-F]{32}",
    ) {
        let lines = wrapped(&bytes, 64);
        let pem = format!("-----BEGIN {kind}-----\n{header}\n\n{}\n-----END {kind}-----\n", lines.join("\n"));
        let indented: String = pem.lines().map(|line| format!("{margin}{line}\n")).collect();
        let encoded = wrapped(pem.as_bytes(), 76);
        let forms = [
            (indented, &lines),
            (json!({ "file": pem }).to_string(), &lines),
            (format!("tls.key: {}\n", encoded.concat()), &encoded),
            (encoded.join("\n") + "\n", &encoded),
        ];
        for (form, pieces) in forms {
            let text = format!("before\n{form}\nafter all\n");
            prop_assert!(is_private(0o644, Some(text.as_bytes())));
            for clean in [redacted(&text), streamed(&text)] {
                prop_assert!(!pieces.iter().any(|piece| clean.contains(piece)), "{clean}");
                prop_assert!(clean.starts_with("before\n") && clean.ends_with("\nafter all\n"), "{clean}");
            }
        }
        let end = redacted(&pem[pem.find(&lines[1]).unwrap()..]);
        prop_assert!(!lines.iter().any(|line| end.contains(line)), "{end}");
    }

    #[test]
    fn a_changed_value_shows_as_changed(old in "[A-M][0-9][a-z]{4,9}", new in "[N-Z][0-9][a-z]{4,9}") {
        let redactor = Redactor::default();
        let file = |value: &str| format!("user=app\npassword={value}\ntoken=Same1\n");
        prop_assert_eq!(
            diff::text(&redactor, file(&old).as_bytes(), file(&new).as_bytes()).unwrap(),
            "@@ -1,3 +1,3 @@\n user=app\n-password=(hidden)\n+password=(hidden, changed)\n token=(hidden)\n"
        );
        let pod = |value: &str| json!([{ "name": "DB_PASSWORD", "value": value }, { "name": "TOKEN", "value": old }]);
        let diff = diff::objects(&redactor, Some(pod(&old)), pod(&new), |_, _| {}).unwrap();
        prop_assert!(diff.matches("(hidden, changed)").count() == 1 && !diff.contains(&old), "{diff}");
    }

    #[test]
    fn a_mask_leaves_no_piece_of_a_secret(secret in "[A-Z]{3,9}[ '\"&,][A-Z]{3,9}") {
        let mut redactor = Redactor::default();
        redactor.add(secret.as_bytes(), "it", Trust::Declared);
        for place in PLACES {
            let mut text = place.replacen("@@", &secret, 2);
            redactor.redact(&mut text);
            prop_assert!(!secret.split(|c: char| !c.is_alphabetic()).any(|it| text.contains(it) && !place.contains(it)), "{text}");
        }
    }

    #[test]
    fn any_text_gets_a_diff_with_as_many_lines(
        pieces in prop::collection::vec(r#"passwords?|--token|name|value|stringData|-----BEGIN PRIVATE KEY|-----END PRIVATE KEY|Bearer |://|[A-Z]{16}|[-:=>|<{}\[\]@"'\\ \n\ré]"#, 1..40),
    ) {
        let text = pieces.concat() + "\n";
        prop_assert_eq!(redacted(&text).matches('\n').count(), text.matches('\n').count());
        let diff = diff::text(&Redactor::default(), b"", text.as_bytes()).unwrap();
        prop_assert_eq!(diff.matches('\n').count(), text.matches('\n').count() + 1);
    }
}
