config: {
  path = config.system.build.toplevel.outPath;
  inhibitors = config.system.switch.inhibitors or { };
  kubelet = toString [ (config.systemd.units."kubelet.service".text or "") (config.systemd.services.kubelet.script or "") ];
  packages = map (package: package.name or "") (config.environment.systemPackages or [ ]);
}
