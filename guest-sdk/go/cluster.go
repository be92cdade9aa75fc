package garboard

import kubectl "garboard/bindings/imports/garboard_workflow_kubectl"

// ServerInfo is the body of /version, /livez, /readyz, /healthz or a path below one.
func ServerInfo(path string) (string, error) {
	return call(func() result[string] { return kubectl.ServerInfo(path) })
}

// A Connection is how later stages reach the cluster, unless the environment says so itself.
// The kubeconfig must hold its credentials inline.
type Connection struct{ recipe recipe[*kubectl.Connection] }

// ConnectionFromFile is remembered, so later runs find the cluster too. A file on a node is used through that node.
func ConnectionFromFile(kubeconfig File) Connection {
	return Connection{recipe[*kubectl.Connection]{create: func() *kubectl.Connection {
		file := kubeconfig.recipe.open()
		defer file.Drop()
		return kubectl.ConnectionFromFile(file)
	}}}
}

// ConnectionFromValue holds for this run only.
func ConnectionFromValue(kubeconfig Content) Connection {
	create := func() *kubectl.Connection { return kubectl.ConnectionFromValue(kubeconfig.lower()) }
	return Connection{recipe[*kubectl.Connection]{create: create}}
}

// Via dials the server from this node.
func (c Connection) Via(node Node) Connection {
	return Connection{c.recipe.with(func(raw *kubectl.Connection) { raw.Via(node.Name) })}
}

// Server uses this URL in place of the kubeconfig's.
func (c Connection) Server(url string) Connection {
	return Connection{c.recipe.with(func(raw *kubectl.Connection) { raw.Server(url) })}
}

// Publish hands it to the host. It needs the permission Kubectl for every namespace.
func (c Connection) Publish() error {
	_, err := use(c.recipe, (*kubectl.Connection).Publish)
	return err
}
