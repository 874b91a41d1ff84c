# frozen_string_literal: true

require "rails"
require "action_controller/railtie"
require "active_record/railtie"
require "active_job/railtie"
require "takibi" if ENV["WITH_GEM"]

# A whole Rails application. DATABASE_URL names its database.
class Shop < Rails::Application
  config.root = Dir.pwd
  config.eager_load = true
  config.cache_classes = true
  config.secret_key_base = "only for tests"
  config.logger = Logger.new(nil)
  config.hosts.clear
  routes.append { get "/:action", controller: "orders" }
end
Shop.initialize!
Takibi.continuously(ENV["FOLDER"], every: 1, interval_ms: 4) if ENV["FOLDER"]

# Work that is no request's own.
class CountingJob < ActiveJob::Base
  def perform = 3_000_000.times.sum { 1 }
end

# A table that is there in each new database.
class Topic < ActiveRecord::Base
  self.table_name = "help_keyword"
  self.primary_key = "help_keyword_id"
end

# Actions that work, wait, and run a job.
class OrdersController < ActionController::Base
  def index
    render json: database.select_all("select seq, md5(seq) from seq_1_to_300").to_a
  end

  # Its rows never become Ruby objects, so its time is the client library's.
  def bulk
    database.execute("select repeat('x', 100) from seq_1_to_20000").free
    head :ok
  end

  def slow
    before = Process.clock_gettime(Process::CLOCK_MONOTONIC)
    database.execute("select sleep(0.25)")
    render plain: Process.clock_gettime(Process::CLOCK_MONOTONIC) - before
  end

  def mixed
    database.execute("select sleep(0.1)")
    render inline: "<%= 2_000_000.times.sum { 1 } %>"
  end

  def literals
    token = params[:token]
    Topic.insert_all([{ help_keyword_id: 987_654, name: "#{token}'s" }])
    Topic.insert_all([{ help_keyword_id: 987_655, name: token }])
    Topic.where("name = ? and help_keyword_id = ?", token, 987_655).annotate(token).load
    head :ok
  end

  def job = render(plain: CountingJob.perform_now)

  private

  def database = ActiveRecord::Base.connection
end

run Shop
