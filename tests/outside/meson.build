# These scripts use the build from outside: as another project would, or as a user of the packages.
foreach name : ['routes', 'variants', 'packages']
  test(name, files(name), args: meson.project_build_root(), suite: 'once', depends: programs + [single_header], protocol: 'tap', timeout: 600)
endforeach
