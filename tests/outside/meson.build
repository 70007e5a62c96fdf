# Scripts that use the build as another project or a package's user would.
foreach name : ['routes', 'variants', 'packages']
  test(name, files(name), args: meson.project_build_root(), suite: 'once', depends: programs + [single_header], protocol: 'tap', timeout: 600)
endforeach
