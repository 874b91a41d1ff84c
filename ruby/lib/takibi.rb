# frozen_string_literal: true

require_relative "takibi/control"
require_relative "takibi/profile"

# A sampling profiler that shows Ruby and C frames in one stack. docs/gem.md is its manual.
module Takibi
  # Profiles the block, and returns the Profile. `out:` is written even if the block raises.
  def self.profile(**options)
    raise ArgumentError, "Takibi.profile needs a block" unless block_given?

    start(**options)
    begin
      yield
    ensure
      profile = stop if running?
    end
    profile
  end

  # Begins a profile, until `stop` or the program's exit.
  def self.start(**options)
    Control.start(Options.new(**options))
  end

  # Writes a recording into the folder every so many seconds, until `stop` or the program's exit.
  def self.continuously(folder, **options)
    Control.start(Options::Continuous.new(folder, **options))
  end

  # Returns the Profile, or nil after `continuously`.
  def self.stop
    bytes = Control.stop
    bytes && Profile.new(bytes)
  end

  def self.running? = Control.running?

  # Labels this thread's samples while the block runs, and returns what that does.
  def self.label(**labels, &) = Notes.label(labels, &)

  # Puts a marker on this thread's timeline: as long as the block runs, or else an instant.
  def self.mark(name, detail = nil)
    since_ns = block_given? ? Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond) : 0
    begin
      yield if block_given?
    ensure
      Notes.mark(name, detail, since_ns)
    end
  end

  autoload :Middleware, File.join(__dir__, "takibi/middleware")
end

require_relative "takibi/railtie" if defined?(Rails::Railtie)
