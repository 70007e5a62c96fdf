asm_tests = files('budget_test.cpp', 'command_test.cpp')

# The last word that is not a flag, which leaves out ccache.
foreach word : cpp.cmd_array()
  if not word.startswith('-')
    asm_compiler = word
  endif
endforeach

budgets_apply = (cpp.get_id() == 'gcc'
and cpp.version().startswith('12.')
and host_machine.cpu_family() == 'x86_64')
if not budgets_apply
  test('asm budgets', find_program('echo'), args: '1..0 # SKIP they are for GCC 12 on x86-64', suite: 'once', protocol: 'tap')
endif

configure_file(
  input: 'this_build.hpp.in',
  output: 'this_build.hpp',
  configuration: {
    'compiler': asm_compiler,
    'budgets_apply': budgets_apply.to_string(),
    'headers': meson.project_source_root() / 'include',
    'slices': slices_lib.full_path(),
  },
)
