// Points containerd at registry mirrors. It reads hosts.toml for each pull, so nothing restarts.
package main

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	gb "garboard"
)

const folder = "/etc/containerd/certs.d"

type Settings struct {
	Mirrors  []Mirror      `json:"mirrors" doc:"Tried in order, before the registry itself."`
	Patience time.Duration `json:"patience" default:"30s" doc:"How long a mirror may take to come up."`
}

type Mirror struct {
	Registry string `json:"registry" default:"docker.io" pattern:"^[a-z0-9][a-z0-9.-]*(:[0-9]+)?$" doc:"As in an image's name."`
	URL      string `json:"url" pattern:"^https?://[!-~]+$" doc:"Such as https://mirror.example.com."`
}

func check(settings Settings) error {
	for index, mirror := range settings.Mirrors {
		pointer := fmt.Sprintf("/mirrors/%d/url", index)
		if parsed, err := url.Parse(mirror.URL); err != nil || parsed.Host == "" || parsed.User != nil {
			return gb.InSettings(pointer, "a mirror's URL needs a host, and takes no user or password")
		}
		if slices.Contains(settings.Mirrors[:index], mirror) {
			return gb.InSettings(pointer, "%s has this mirror already", mirror.Registry)
		}
	}
	return nil
}

// readsFolder looks for config_path in the registry table of containerd's own dump.
func readsFolder(dump string) bool {
	inRegistry := false
	for line := range strings.Lines(dump) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "[") {
			inRegistry = strings.HasSuffix(line, ".registry]")
		} else if paths, ok := strings.CutPrefix(line, "config_path = "); ok && inRegistry {
			return slices.Contains(strings.Split(strings.Trim(paths, `"'`), ":"), folder)
		}
	}
	return false
}

func verify(node gb.Node, settings Settings) error {
	dump, err := node.Observe("containerd", "config", "dump").Sudo().Text()
	if err != nil {
		return fmt.Errorf("read containerd's config: %w", err)
	}
	if !readsFolder(dump) {
		return fmt.Errorf("containerd would ignore the mirrors: set its registry's config_path to %s", folder)
	}
	// A registry that wants a login says 401.
	answers := func(status int) bool { return status == 200 || status == 401 }
	for _, mirror := range settings.Mirrors {
		probe := gb.GetHTTP(strings.TrimSuffix(mirror.URL, "/") + "/v2/").Via(node).Probe(answers)
		if err := gb.WaitFor(mirror.URL, settings.Patience, probe); err != nil {
			return err
		}
	}
	return nil
}

func configure(node gb.Node, settings Settings) error {
	hosts := map[string]string{}
	for _, mirror := range settings.Mirrors {
		hosts[mirror.Registry] += fmt.Sprintf("[host.%q]\n  capabilities = [\"pull\", \"resolve\"]\n", mirror.URL)
	}
	var writes []gb.FileWrite
	for _, registry := range slices.Sorted(maps.Keys(hosts)) {
		file := node.File(folder + "/" + registry + "/hosts.toml").Sudo()
		writes = append(writes, gb.FileWrite{File: file, Content: gb.Text(hosts[registry])})
	}
	_, err := gb.WriteAll(writes...)
	return err
}

func init() {
	gb.Export(gb.Workflow[Settings]{
		Name:          "registry-mirror",
		Version:       "1.0.0",
		Summary:       "Points containerd at registry mirrors",
		Wants:         gb.Permissions{Exec: []string{"all"}, Sudo: []string{"all"}},
		WantsSettings: gb.Permissions{HTTP: []string{"/mirrors/*/url"}},
		Example:       gb.Object{"mirrors": []gb.Object{{"url": "https://mirror.example.com"}}},
		Check:         check,
		Actions: []gb.Action[Settings]{{
			Name:    "apply",
			Summary: "Use the mirrors, once every node can",
			Stages:  []gb.Stage{gb.Each("verify", verify), gb.Each("configure", configure)},
		}},
	})
}

func main() {}
