# shellcheck shell=sh disable=SC2154
# Kubernetes's programs and their kin: from PATH if new enough, else conda-forge, else their makers.

kubernetes_version=1.34.3
etcd_version=3.5.21
helm_version=3.19.0
kustomize_version=5.8.1
sops_version=3.13.1
talos_version=1.12.6
tofu_version=1.11.5
flux_version=2.8.8
gitea_version=1.25.5
vault_version=2.0.1

need_programs() {
    for name; do
        [ -x "$cache/tools/bin/$name" ] || program_from_path "$name" || program_from_conda_forge "$name" ||
            absent="${absent:-} $name"
    done
    # Outside any condition, so that a failing step ends the script.
    for name in ${absent:-}; do
        [ -x "$cache/tools/bin/$name" ] || program_from_maker "$name"
    done
}

# Each as kubeadm-MAJOR.MINOR. The tests only let them read config files.
need_kubeadms() {
    for release; do
        name=kubeadm-${release%.*}
        [ ! -x "$cache/tools/bin/$name" ] || continue
        if from_conda_forge "$scratch/$name" --no-deps "kubernetes-node=$release"; then
            keep_program "$scratch/$name/bin/kubeadm" "$name"
        else
            find_platform
            [ "$os" = linux ] || die "kubeadm is released for Linux only: build it as $cache/tools/bin/$name"
            url=https://dl.k8s.io/release/v$release/bin/$os/$arch/kubeadm
            download "$url" "$url.sha256"
            keep_program "$scratch/kubeadm" "$name"
        fi
    done
}

link_program() {
    [ -x "$1" ] && mkdir -p "$cache/tools/bin" && ln -sf "$1" "$cache/tools/bin/$2"
}

# An interrupted copy must not look installed.
keep_program() {
    mkdir -p "$cache/tools/bin"
    install -m 755 "$1" "$cache/tools/bin/.$2.part"
    mv -f "$cache/tools/bin/.$2.part" "$cache/tools/bin/$2"
}

# Whether the first MAJOR.MINOR in the input is at least the given one.
version_at_least() {
    grep -Eo '[0-9]+\.[0-9]+' | head -n 1 | awk -F . -v least="$1" '
        { split(least, want); enough = $1 > want[1] || ($1 == want[1] && $2 >= want[2]) }
        END { exit !enough }'
}

program_from_path() {
    have "$1" || return 1
    case $1 in
        etcd) etcd --version | version_at_least 3.4 ;;
        etcdctl) etcdctl version | version_at_least 3.4 ;;
        kube-apiserver) kube-apiserver --version | version_at_least "${kubernetes_version%.*}" ;;
        kubectl) kubectl version --client | grep -Eo 'v[0-9.]+' | version_at_least 1.33 ;;
        helm) helm version --short | version_at_least 3.0 ;;
        kustomize) kustomize version | version_at_least 5.0 ;;
        sops) sops --version --disable-version-check | version_at_least 3.8 ;;
        talosctl) talosctl version --client --short | version_at_least 1.12 ;;
        tofu) tofu version | version_at_least 1.6 ;;
        # InfluxDB's language has a program of the same name.
        flux) flux bootstrap git --help >/dev/null && flux --version | version_at_least 2.8 ;;
        gitea) gitea --version | version_at_least 1.25 ;;
        vault) vault version | version_at_least 2.0 ;;
    esac 2>/dev/null || return 1
    say "using $(command -v "$1")"
    link_program "$(command -v "$1")" "$1"
}

program_from_conda_forge() {
    case $1 in
        etcd | etcdctl) package=etcd ;;
        kube-apiserver) package=kubernetes-server=$kubernetes_version ;;
        kubectl) package=kubernetes-client=$kubernetes_version ;;
        helm) package=kubernetes-helm=$helm_version ;;
        kustomize) package=kustomize=$kustomize_version ;;
        sops) package=go-sops=$sops_version ;;
        talosctl) package=talosctl=$talos_version ;;
        tofu) package=opentofu=$tofu_version ;;
        flux) package=flux=$flux_version ;;
        gitea) package=gitea=$gitea_version ;;
        vault) package=vault=$vault_version ;;
    esac
    folder=$cache/tools/${package%=*}
    [ -x "$folder/bin/$1" ] || from_conda_forge "$folder" "$package" || return 1
    link_program "$folder/bin/$1" "$1"
}

program_from_maker() {
    find_platform
    case $1 in
        kube-apiserver | kubectl)
            [ "$1" = kubectl ] || [ "$os" = linux ] || die "$1 is released for Linux only: build it, and put it on PATH"
            url=https://dl.k8s.io/release/v$kubernetes_version/bin/$os/$arch/$1
            download "$url" "$url.sha256"
            keep_program "$scratch/$1" "$1"
            ;;
        etcd | etcdctl)
            [ "$os" = linux ] || die "install etcd with your package manager, then try again"
            url=https://github.com/etcd-io/etcd/releases/download/v$etcd_version
            release=etcd-v$etcd_version-$os-$arch
            download "$url/$release.tar.gz" "$url/SHA256SUMS"
            tar -xzf "$scratch/$release.tar.gz" -C "$scratch"
            keep_program "$scratch/$release/etcd" etcd
            keep_program "$scratch/$release/etcdctl" etcdctl
            ;;
        helm)
            url=https://get.helm.sh/helm-v$helm_version-$os-$arch.tar.gz
            download "$url" "$url.sha256sum"
            tar -xzf "$scratch/${url##*/}" -C "$scratch"
            keep_program "$scratch/$os-$arch/helm" helm
            ;;
        kustomize)
            url=https://github.com/kubernetes-sigs/kustomize/releases/download/kustomize%2Fv$kustomize_version
            download "$url/kustomize_v${kustomize_version}_${os}_$arch.tar.gz" "$url/checksums.txt"
            tar -xzf "$scratch/kustomize_v${kustomize_version}_${os}_$arch.tar.gz" -C "$scratch" kustomize
            keep_program "$scratch/kustomize" kustomize
            ;;
        sops)
            url=https://github.com/getsops/sops/releases/download/v$sops_version/sops-v$sops_version
            download "$url.$os.$arch" "$url.checksums.txt"
            keep_program "$scratch/${url##*/}.$os.$arch" sops
            ;;
        talosctl)
            url=https://github.com/siderolabs/talos/releases/download/v$talos_version
            download "$url/talosctl-$os-$arch" "$url/sha256sum.txt"
            keep_program "$scratch/talosctl-$os-$arch" talosctl
            ;;
        tofu)
            url=https://github.com/opentofu/opentofu/releases/download/v$tofu_version/tofu_$tofu_version
            download "${url}_${os}_$arch.tar.gz" "${url}_SHA256SUMS"
            tar -xzf "$scratch/${url##*/}_${os}_$arch.tar.gz" -C "$scratch" tofu
            keep_program "$scratch/tofu" tofu
            ;;
        flux)
            url=https://github.com/fluxcd/flux2/releases/download/v$flux_version/flux_$flux_version
            download "${url}_${os}_$arch.tar.gz" "${url}_checksums.txt"
            tar -xzf "$scratch/${url##*/}_${os}_$arch.tar.gz" -C "$scratch" flux
            keep_program "$scratch/flux" flux
            ;;
        gitea)
            [ "$os" = linux ] || die "install gitea with your package manager, then try again"
            url=https://dl.gitea.com/gitea/$gitea_version/gitea-$gitea_version-$os-$arch
            download "$url" "$url.sha256"
            keep_program "$scratch/${url##*/}" gitea
            ;;
        vault)
            need_packages unzip
            url=https://releases.hashicorp.com/vault/$vault_version/vault_$vault_version
            download "${url}_${os}_$arch.zip" "${url}_SHA256SUMS"
            unzip -q "$scratch/${url##*/}_${os}_$arch.zip" vault -d "$scratch"
            keep_program "$scratch/vault" vault
            ;;
    esac
}
