//! The options that this crate knows, whether it acts on them or they mean nothing for its work.

const ONE_VALUE: &str = "addressfamily batchmode certificatefile ciphers connecttimeout hashknownhosts \
    hostkeyalgorithms hostkeyalias hostname identitiesonly identityagent identityfile \
    kbdinteractiveauthentication kexalgorithms macs passwordauthentication port \
    preferredauthentications pubkeyauthentication serveralivecountmax serveraliveinterval \
    stricthostkeychecking tag user";

const OTHERS: &str = "addkeystoagent bindaddress bindinterface canonicaldomains canonicalizefallbacklocal \
    canonicalizehostname canonicalizemaxdots canonicalizepermittedcnames casignaturealgorithms \
    channeltimeout checkhostip cipher clearallforwardings compression compressionlevel connectionattempts \
    controlmaster controlpath controlpersist dynamicforward enableescapecommandline enablesshkeysign \
    escapechar exitonforwardfailure fallbacktorsh fingerprinthash forkafterauthentication forwardagent \
    forwardx11 forwardx11timeout forwardx11trusted gatewayports globalknownhostsfile \
    gssapiauthentication gssapiclientidentity gssapidelegatecredentials gssapikexalgorithms \
    gssapikeyexchange gssapirenewalforcesrekey gssapiserveridentity gssapitrustdns \
    hostbasedacceptedalgorithms hostbasedauthentication hostbasedkeytypes ignoreunknown ipqos \
    kbdinteractivedevices keepalive knownhostscommand localcommand localforward loglevel logverbose \
    nohostauthenticationforlocalhost numberofpasswordprompts obscurekeystroketiming permitlocalcommand \
    permitremoteopen pkcs11provider protocol proxycommand proxyjump proxyusefdpass \
    pubkeyacceptedalgorithms rekeylimit remotecommand remoteforward requesttty requiredrsasize \
    revokedhostkeys rhostsrsaauthentication rsaauthentication securitykeyprovider sendenv sessiontype \
    setenv stdinnull streamlocalbindmask streamlocalbindunlink syslogfacility tcpkeepalive tunnel \
    tunneldevice updatehostkeys usekeychain useprivilegedport userknownhostsfile useroaming usersh \
    verifyhostkeydns versionaddendum visualhostkey warnweakcrypto xauthlocation";

pub fn takes_one_value(keyword: &str) -> bool {
    ONE_VALUE.split(' ').any(|known| known == keyword)
}

pub fn is_known(keyword: &str) -> bool {
    takes_one_value(keyword) || OTHERS.split(' ').any(|known| known == keyword)
}

pub fn present_name(keyword: &str) -> &str {
    match keyword {
        "challengeresponseauthentication" => "kbdinteractiveauthentication",
        "pubkeyacceptedkeytypes" => "pubkeyacceptedalgorithms",
        "identityfile2" => "identityfile",
        "minrsasize" => "requiredrsasize",
        "protocolkeepalives" => "serveraliveinterval",
        "setuptimeout" => "connecttimeout",
        _ => keyword,
    }
}
