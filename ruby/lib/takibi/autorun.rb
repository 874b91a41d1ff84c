# frozen_string_literal: true

# takibi-rb has each Ruby of its command load this. It loads no gem, since Bundler may follow.
module Takibi
  path, version, mode, time_mode, interval_ms = ENV.fetch("TAKIBI_RB", "").lines(chomp: true)
  if version == RUBY_VERSION
    require_relative "control"
    options = Options.new(mode: mode.split(",").map(&:to_sym), time_mode: time_mode.to_sym,
                          interval_ms: interval_ms && Float(interval_ms))
    Control.start(options, Family.new(path)) unless Control.running?
  elsif version
    warn "takibi: Ruby #{RUBY_VERSION} is not profiled, since takibi-rb runs on #{version}"
  end
end
