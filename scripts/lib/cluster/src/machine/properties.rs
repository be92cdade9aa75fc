//! Properties of the parsers, on seeded random input.

use std::{collections::BTreeMap, net::Ipv4Addr};

use ipnet::{IpNet, Ipv4Net};
use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};
use toml_edit::DocumentMut;

use super::{
    containerd::config::{Config, Wanted},
    hosts_file::with_names,
    swap::{with_swap, without_swap},
};
use crate::{address, bundle::parse_sums, version::Version};

fn seeded() -> ProptestConfig {
    ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..Default::default()
    }
}

fn line_end() -> impl Strategy<Value = &'static str> {
    select(&["\n", "\r\n"][..])
}

fn wanted(program: &str) -> Wanted<'static> {
    let program = Version::parse(program).unwrap();
    Wanted { program, pause: "example.com/pause:9", systemd_cgroups: true, has_registries: false }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn only_live_swap_entries_are_commented_out(
        entries in vec(("[ \t]{0,2}", any::<bool>(), "/swap|UUID=[a-f]{4}", "none|swap|/swap", "swap|ext4|swapfs", "[ \t]{1,3}"), 0..8),
        end in line_end(),
    ) {
        let (mut old, mut expected) = (b"# caf\xe9\n".to_vec(), b"# caf\xe9\n".to_vec());
        for (indent, is_comment, device, point, kind, gap) in entries {
            let line = format!("{indent}{}{device}{gap}{point}{gap}{kind}{end}", if is_comment { "#" } else { "" });
            old.extend(line.bytes());
            expected.extend(if kind == "swap" && !is_comment { format!("#garboard# {line}") } else { line }.bytes());
        }
        prop_assert_eq!(&without_swap(&old), &expected);
        prop_assert_eq!(with_swap(&expected), old);
        prop_assert_eq!(without_swap(&expected), expected);
    }

    #[test]
    fn hosts_keeps_the_operators_lines_and_follows_an_address(
        lines in vec("127\\.0\\.1\\.1\t(old|WK-1|wk-10)( # wk-1)?|# 10\\.0\\.0\\.1 wk-1|", 0..6),
        end in line_end(),
    ) {
        let old = lines.join(end);
        let at = |last: u8| [([192, 0, 2, last].into(), "wk-1".to_owned())];
        let first = with_names(old.as_bytes(), &at(1));
        prop_assert!(first.starts_with(old.as_bytes()));
        prop_assert_eq!(&with_names(&first, &at(1)), &first);
        let moved = String::from_utf8(with_names(&first, &at(2))).unwrap();
        prop_assert!(!moved.contains("192.0.2.1"));
        prop_assert_eq!(moved.contains("192.0.2.2 wk-1"), !old.contains("WK-1"));
    }

    #[test]
    fn checksums_read_the_same_however_they_were_saved(
        sums in prop::collection::btree_map("(bin|images)/[a-z][a-z _-]{0,6}[a-z]", "[0-9a-f]{64}", 0..5),
        (style, bom, dot) in (0..4, "\u{feff}?", "(\\./)?"),
        end in line_end(),
    ) {
        let line = |(path, sum): (&String, &String)| match style {
            0 => format!("{sum}  {dot}{path}{end}"),
            1 => format!("{sum} *{dot}{path}{end}{end}"),
            2 => format!("{} {dot}{path}{end}# a remark{end}", sum.to_uppercase()),
            _ => format!("SHA256 ({dot}{path}) = {sum}{end}"),
        };
        prop_assert_eq!(parse_sums(&(bom + &sums.iter().map(line).collect::<String>())), Ok(sums));
    }

    #[test]
    fn no_checksum_is_for_a_path_outside(path in "(/|\\.\\./|\\./|a/){0,4}b", noise in "\\PC{0,80}") {
        let sums: BTreeMap<_, _> = parse_sums(&format!("{}  {path}", "0".repeat(64))).unwrap_or_default();
        prop_assert!(sums.keys().all(|path| !path.starts_with('/') && !path.contains("..")));
        prop_assert!(parse_sums(&noise).map_or_else(|why| why.starts_with("line "), |sums| sums.is_empty()));
    }

    #[test]
    fn ranges_overlap_when_their_numbers_do(pair in vec((0..1024_u32, 22..=30_u8), 2)) {
        let nets: Vec<_> = pair.iter().map(|(at, bits)| Ipv4Net::new(Ipv4Addr::from(*at), *bits).unwrap().trunc()).collect();
        let parse = |net: Ipv4Net| -> IpNet { address::ranges(&format!(" {net} , fd00::/64")).unwrap()[0] };
        let is_apart = nets[0].broadcast() < nets[1].network() || nets[1].broadcast() < nets[0].network();
        prop_assert_eq!(address::overlap(&parse(nets[0]), &parse(nets[1])), !is_apart);
        let twice = format!("{},{}", nets[0], nets[1]);
        prop_assert!(address::ranges(&twice).is_err());
    }

    #[test]
    fn a_config_converges_in_any_spelling_and_keeps_the_rest(
        version in 2..=4,
        style in 0..4,
        (was_systemd, quote, remark, bom) in (any::<bool>(), "['\"]", "[a-z]{8}", "\u{feff}?"),
        end in line_end(),
    ) {
        let name = if version == 2 { "io.containerd.grpc.v1.cri" } else { "io.containerd.cri.v1.runtime" };
        let plugin = format!("plugins.{quote}{name}{quote}");
        let (flag, own) = (format!("SystemdCgroup = {was_systemd}"), "BinaryName = 'mine'");
        let body = match style {
            0 => format!("[{plugin}.containerd.runtimes.runc.options]\n  {flag} # {remark}\n  {own}"),
            1 => format!("[{plugin}]\n# {remark}\ncontainerd.runtimes.runc.options.{flag}\ncontainerd.runtimes.runc.options.{own}"),
            2 => format!("{plugin} = {{ containerd.runtimes = {{ runc = {{ options = {{ {flag}, {own} }} }} }} }} # {remark}"),
            _ => format!("# {remark}\n[{plugin}.containerd.runtimes.runc]\noptions = {{ {own} }}"),
        };
        let old = format!("{bom}version = {version}\noom_score = -9\n{body}\n[debug]\nlevel = 'warn'").replace('\n', end);
        let mut config = Config::parse(&old).unwrap();
        config.converge(&wanted("2.3.0")).unwrap();
        let new = config.text(true);

        let document: DocumentMut = new.parse().unwrap();
        let runc = &document["plugins"][name]["containerd"]["runtimes"]["runc"];
        prop_assert_eq!(runc["options"]["SystemdCgroup"].as_bool(), Some(true));
        prop_assert_eq!(runc["options"]["BinaryName"].as_str(), Some("mine"));
        prop_assert_eq!(runc["runtime_type"].as_str(), Some("io.containerd.runc.v2"));
        prop_assert_eq!(document["oom_score"].as_integer(), Some(-9));
        prop_assert_eq!(document["debug"]["level"].as_str(), Some("warn"));
        prop_assert!(new.contains(&remark) && new.contains("example.com/pause:9"));

        let mut again = Config::parse(&new).unwrap();
        again.converge(&wanted("2.3.0")).unwrap();
        prop_assert!(again.changes.is_empty() && again.is_ours());
        prop_assert_eq!(again.text(true), new);
    }
}
