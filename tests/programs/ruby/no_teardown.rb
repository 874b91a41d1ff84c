# frozen_string_literal: true

# With M:N threads, about one Ruby in 400 crashes as it frees its VM, with or without a profiler.
at_exit do
  $stdout.flush
  exit!(0) unless $! # rubocop:disable Style/SpecialGlobalVars
end
