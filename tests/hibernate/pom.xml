<?xml version="1.0" encoding="UTF-8"?>
<!-- A Hibernate application that the tests run beside the daemon, on the same table. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>coalesced</groupId>
  <artifactId>hibernate-shop</artifactId>
  <version>0</version>
  <dependencies>
    <dependency>
      <groupId>org.hibernate.orm</groupId>
      <artifactId>hibernate-core</artifactId>
      <version>7.4.17.Final</version>
    </dependency>
    <dependency>
      <groupId>org.postgresql</groupId>
      <artifactId>postgresql</artifactId>
      <version>42.7.15</version>
    </dependency>
  </dependencies>
</project>
