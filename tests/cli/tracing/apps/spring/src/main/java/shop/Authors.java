package shop;

import java.util.List;
import org.springframework.data.jpa.repository.JpaRepository;

interface Authors extends JpaRepository<Author, Long> {
    List<Author> findTop5ByNameStartingWith(String start);
}
