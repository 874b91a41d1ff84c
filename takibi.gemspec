# frozen_string_literal: true

Gem::Specification.new do |spec|
  spec.name = "takibi"
  spec.version = File.read(File.join(__dir__, "VERSION")).strip
  spec.summary = "A sampling profiler that shows Ruby and C frames in one stack"
  spec.description = "Profiles a block, a request or a job from inside the process, on Linux."
  spec.authors = ["The takibi authors"]
  spec.license = "MIT"
  spec.required_ruby_version = ">= 3.1"

  core = ["src/**/*.{c,h}", "viewer/**/*.{js,css,html,txt}", "tools/{bundle,embed}"]
  spec.files = Dir["ruby/{ext,exe,lib,sig}/**/*", *core, "LICENSE", "VERSION", base: __dir__]
               .grep_v(%r{\Asrc/(cli|net)/}).select { |path| File.file?(File.join(__dir__, path)) }
  spec.require_paths = ["ruby/lib"]
  spec.extensions = ["ruby/ext/extconf.rb"]
  spec.bindir = "ruby/exe"
  spec.executables = ["takibi-rb"]
end
