# frozen_string_literal: true

require_relative "../takibi"

module Takibi
  # Runs a command, and profiles every Ruby process in it.
  module Launcher
    class << self
      # Returns the Profile, or nil if no Ruby ran, and the status as a shell gives it.
      def run(command, mode: :time, time_mode: :cpu, interval_ms: nil)
        Options.new(mode:, time_mode:, interval_ms:)
        family = Family.create
        begin
          modes = Array(mode).join(",")
          settings = [family.path, RUBY_VERSION, modes, time_mode, *interval_ms].join("\n")
          status = wait(Process.spawn(environment(settings), [command.first] * 2, *command.drop(1)))
        ensure
          recordings = family.gather
        end
        [recordings.any? ? Profile.new(Recording.merge(recordings)) : nil, status]
      end

      private

      def environment(settings)
        extension = $LOADED_FEATURES.find { |path| path.end_with?("/takibi/takibi.so") }
        folders = [File.dirname(__dir__), File.dirname(extension, 2), *ENV.fetch("RUBYLIB", nil)]
        { "TAKIBI_RB" => settings, "RUBYLIB" => folders.uniq.join(":"),
          "RUBYOPT" => "#{ENV.fetch("RUBYOPT", "")} -rtakibi/autorun" }
      end

      # Ctrl-C reaches the command by itself, and there is still its profile to show.
      def wait(pid)
        before = { INT: trap(:INT) { nil }, TERM: trap(:TERM) { Process.kill(:TERM, pid) } }
        _, status = Process.wait2(pid)
        status.exitstatus || (128 + status.termsig)
      ensure
        before.each { |name, handler| trap(name, handler) }
      end
    end
  end

  private_constant :Launcher
end
