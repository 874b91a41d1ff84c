core_sources += files(
  'arch/arch.c',
  'arch/x86_64.c',
  'arch/x86_64_flow.c',
  'code.c',
  'expression.c',
  'generated.c',
  'precise.c',
  'recover.c',
  'sites.c',
  'step.c',
  'unwind.c',
)
