# frozen_string_literal: true

module Takibi
  # Writes a profile to its `out:`. That can have become impossible since the start, and the error
  # keeps the caller from getting the profile. So it is saved elsewhere, and the error says where.
  module Saving
    def self.write(bytes, out, format)
      Profile.new(bytes).write(out, format:)
    rescue ArgumentError, SystemCallError => e
      path = out.is_a?(String) && save_elsewhere(bytes)
      raise path ? e.exception("#{e.message}; the recording is saved as #{path}") : e
    end

    def self.save_elsewhere(bytes)
      name = "takibi-#{Process.pid}-#{Random.urandom(4).unpack1("H*")}.tkb"
      path = File.join(ENV.fetch("TMPDIR", "/var/tmp"), name)
      File.open(path, "wbx", 0o600) { |file| file.write(bytes) }
      path
    rescue SystemCallError
      nil
    end
    private_class_method :save_elsewhere
  end

  private_constant :Saving
end
