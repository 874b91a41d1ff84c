# frozen_string_literal: true

module Takibi
  # A private folder that forked children record into, for the first process to gather. They write
  # as they go, so one that is killed or still runs has most of its recording there.
  class Family
    def self.create
      folders = [ENV.fetch("TMPDIR", ""), "/tmp", "/dev/shm", "."]
      parent = folders.find { |folder| File.directory?(folder) && File.writable?(folder) }
      path = File.expand_path("takibi-#{Random.urandom(8).unpack1("H*")}", parent)
      Dir.mkdir(path, 0o700)
      new(path)
    end

    attr_reader :path

    def initialize(path)
      @path = path
    end

    # A file for this process, or nil if the gathering is over. A pid stays the same over an exec.
    def join
      time_ns = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)
      File.open(File.join(path, "#{time_ns}-#{Process.pid}.tkb"), "wbx")
    rescue SystemCallError
      nil
    end

    # Removes the folder, and returns the recordings that were in it.
    def gather
      closed = "#{path}-closed"
      File.rename(path, closed)
      files = Dir.children(closed).sort.map { |name| File.join(closed, name) }
      recordings = files.map { |file| File.binread(file) }
      File.delete(*files)
      Dir.rmdir(closed)
      recordings.reject(&:empty?)
    end
  end

  private_constant :Family
end
