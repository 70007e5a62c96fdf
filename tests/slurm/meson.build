test('slurm', files('run'), args: meson.project_build_root(), suite: ['once', 'timed'], depends: programs, protocol: 'tap', timeout: 600, is_parallel: false)
