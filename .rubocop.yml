AllCops:
  TargetRubyVersion: 3.1
  NewCops: disable
  SuggestExtensions: false
  Exclude: ["build/**/*", "node_modules/**/*"]

Layout/LineLength:
  Max: 100

Style/StringLiterals:
  EnforcedStyle: double_quotes

Style/StringLiteralsInInterpolation:
  EnforcedStyle: double_quotes

# The profiled programs use every way of naming a method.
Naming/AsciiIdentifiers:
  Exclude: ["tests/programs/**/*"]

Naming/MethodName:
  Exclude: ["tests/programs/**/*"]

Naming/VariableNumber:
  Enabled: false

Metrics/MethodLength:
  Max: 25

Metrics/AbcSize:
  Max: 30

Style/Documentation:
  Exclude: ["ruby/test/**/*"]

Metrics/ModuleLength:
  Exclude: ["tests/programs/**/*"]
